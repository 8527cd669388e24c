// Work that is shorter than a sampling period, or in step with one, recorded with default flags.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "tests/agent/support/transcript.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr double kSigmas = 5;
constexpr char kBriefSeconds[] = "2.5";

std::string brief_work() {
  return board().workload_path("brief-work");
}

void expect_share(uint64_t part, uint64_t whole, double truth) {
  ASSERT_GT(whole, 25);
  const double measured = static_cast<double>(part) / static_cast<double>(whole);
  fmt::print("  {:.1f}% of {} samples, for {:.1f}%\n", 100 * measured, whole, 100 * truth);
  EXPECT_NEAR(measured, truth,
              kSigmas * std::sqrt(truth * (1 - truth) / static_cast<double>(whole)));
}

void expect_brief_share(const FoldedStacks& stacks, double truth) {
  const uint64_t brief = stacks.with("brief_work").total();
  expect_share(brief, brief + stacks.with("steady_work").total(), truth);
}

double printed_brief_share(const Profiled& profiled) {
  const double brief_s = profiled.printed("brief_work");
  return brief_s / (brief_s + profiled.printed("steady_work"));
}

// /proc counts in hundredths of a second. On this machine the work shares the CPUs with whatever
// else runs, so the number of its samples is a matter of chance.
void expect_the_kernels_account(const Profiled& profiled, bool is_by_chance = false) {
  fmt::print("  {:.2f} s sampled, of the kernel's {:.2f} s\n", profiled.sampled_s,
             profiled.kernel_s);
  const double chance_s =
      is_by_chance || !board().emulated() ? 3 * std::sqrt(profiled.kernel_s / 99) : 0;
  EXPECT_GT(profiled.kernel_s, 0.5);
  EXPECT_NEAR(profiled.sampled_s, profiled.kernel_s, 0.03 * profiled.kernel_s + 0.06 + chance_s);
  EXPECT_FALSE(mentions(profiled.messages, "but the kernel counted")) << profiled.messages;
}

class BriefWork : public BoardTest {
 protected:
  void SetUp() override {
    if (board().output_of("id -u") != "0\n") GTEST_SKIP() << "needs root";
  }
};

TEST_F(BriefWork, InShortProgramsOfACommandHasItsShare) {
  const Profiled profiled = record_by_default({"--", brief_work(), "programs", kBriefSeconds});
  expect_brief_share(profiled.stacks, printed_brief_share(profiled));
  // Whether a sample meets a program, or the gap after its exit, is a matter of chance.
  expect_the_kernels_account(profiled, /*is_by_chance=*/true);
  expect_rooted(profiled.stacks.with("spin"), "*;_start;...;main", 99);
  // Its execs and exits too.
  EXPECT_LT(profiled.stacks.percent("[truncated]"), 5) << profiled.stacks.with("[truncated]");
}

TEST_F(BriefWork, InShortChildrenOfANamedProcessHasItsShare) {
  const BoardJob program("brief-work forks 600");
  board().wait_until("grep -q brief-work /proc/" + program.pid() + "/comm");
  const Profiled profiled = record_by_default({"--name", "brief-work", "-d", kBriefSeconds});
  expect_brief_share(profiled.stacks, 0.5);
  expect_the_kernels_account(profiled);
  expect_rooted(profiled.stacks.with("spin"), "brief-work;_start;...;main", 99);
}

TEST_F(BriefWork, InAPoolOfThreadsHasItsShareAndNothingOfAStrangerIsSent) {
  const BoardJob program("brief-work pool 600");
  const BoardJob stranger("sh -c 'while :; do family-child 300000; sleep 0.05; done'");
  board().wait_until("grep -q 'Threads:.201' /proc/" + program.pid() + "/status");
  const Profiled profiled = record_by_default({"-p", program.pid(), "-d", kBriefSeconds});
  expect_brief_share(profiled.stacks, 0.5);
  expect_the_kernels_account(profiled, /*is_by_chance=*/true);

  const Transcript sent(read_file(last_recording_path()));
  std::set<uint32_t> pids;
  for (const wire::Record& record : sent.records) {
    pids.insert({record.sample().pid(), record.mapping().pid(), record.thread_name().pid(),
                 record.fork().pid(), record.exit().pid()});
    EXPECT_FALSE(mentions(record.binary().path(), "family-child"));
  }
  EXPECT_EQ(pids, (std::set<uint32_t>{0, static_cast<uint32_t>(std::stoul(program.pid()))}));
}

using BriefWorkAlone = EmulatedBoardTest;

TEST_F(BriefWorkAlone, InShortThreadsHasItsShareOfTheWholeSystem) {
  const Profiled profiled = record_by_default({"-a", "--", brief_work(), "threads", kBriefSeconds});
  expect_brief_share(profiled.stacks, printed_brief_share(profiled));
  expect_the_kernels_account(profiled);
}

// They really have a fifth of one percent.
TEST_F(BriefWorkAlone, OfSleepingThreadsIsNextToNothingInCycles) {
  if (board().model().cycles != Cycles::kSample) GTEST_SKIP() << "it cannot sample cycles";
  const BoardJob program("brief-work sleepers 600");
  board().wait_until("grep -q 'Threads:.101' /proc/" + program.pid() + "/status");
  const FoldedStacks stacks =
      record_by_default({"-e", "cycles", "-p", program.pid(), "-d", "5s"}).stacks;
  ASSERT_GT(stacks.total(), 50) << stacks;
  fmt::print("  {:.1f}% in the sleepers\n", stacks.percent("sleeper"));
  EXPECT_LT(stacks.percent("sleeper"), 7) << stacks;
}

// Its child's pid goes to a stranger while the agent is stopped and its ring of forks is full.
TEST_F(BriefWorkAlone, WhoseForksWereLostLetsNoStrangerIn) {
  if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "runs on one board";
  board().output_of(
      "cd /tmp; echo 600 >/proc/sys/kernel/pid_max; mkfifo go; "
      "sh -c 'read _ <go; for i in $(seq 320); do (:); done; touch forked; exec sleep 600' "
      ">/dev/null 2>&1 & target=$!; "
      "flameagent record -p $target --force -o lost.flame >/dev/null 2>&1 & agent=$!; "
      "until [ -s lost.flame ]; do sleep 0.1; done; echo >go; until [ -e forked ]; do sleep 0.1; "
      "done; sleep 0.5; "
      "kill -STOP $agent; sh -c 'for i in $(seq 1100); do (:); done'; "
      "gateway 600 >/dev/null 2>&1 & stranger=$!; sleep 0.2; kill -CONT $agent; sleep 1.5; "
      "kill $agent; wait $agent; kill $target $stranger; echo 32768 >/proc/sys/kernel/pid_max; rm "
      "go forked");
  const Transcript sent(board().fetch("/tmp/lost.flame"));
  ASSERT_TRUE(sent.notices.contains("mappings-lost"));
  for (const wire::Record& record : sent.records) {
    EXPECT_FALSE(mentions(record.thread_name().name() + record.binary().path(), "gateway"));
  }
  EXPECT_LT(sent.samples.size(), 100);
}

using BriefWorkOfAUser = UnprivilegedTest;

TEST_F(BriefWorkOfAUser, HasItsShareThoughOnlyThreadsMayBeSampled) {
  start_agent(2);
  const Profiled profiled =
      record_by_default({"--", brief_work(), "forks", kBriefSeconds}, board().spare_address());
  expect_brief_share(profiled.stacks, printed_brief_share(profiled));
  const double truth_s = profiled.printed("steady_work") + profiled.printed("brief_work");
  fmt::print("  {:.2f} s sampled, of {:.2f} s in user mode\n", profiled.sampled_s, truth_s);
  EXPECT_NEAR(profiled.sampled_s, truth_s, 0.1 * truth_s);
}

TEST_F(BriefWorkOfAUser, ThatIsTooBriefToSampleIsMissedAloud) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  start_agent(1);
  const Profiled profiled =
      record_by_default({"--", brief_work(), "specks", "1.5"}, board().spare_address());
  EXPECT_TRUE(mentions(profiled.messages, "but the kernel counted"));
  EXPECT_TRUE(mentions(profiled.messages, "perf_event_paranoid=0"));
}

using Interrupts = EmulatedBoardTest;

TEST_F(Interrupts, ThatTakeMuchTimeHaveTheirShareStated) {
  const std::string words = "interrupt handlers took about ";
  const std::string event = board().model().cycles == Cycles::kSample ? "cycles" : "cpu-clock";
  const Profiled stormy =
      record_by_default({"-e", event, "--", board().workload_path("interrupted"), "4"});
  ASSERT_TRUE(mentions(stormy.messages, words));
  const double stated =
      std::stod(stormy.messages.substr(stormy.messages.find(words) + words.size()));
  fmt::print("  {}% stated, for {:.1f}%\n", stated, stormy.printed("interrupt_percent"));
  EXPECT_NEAR(stated, stormy.printed("interrupt_percent"), 14);

  const Profiled calm = record_by_default({"--", board().workload_path("in-kernel"), "1"});
  EXPECT_FALSE(mentions(calm.messages, words)) << calm.messages;
}

using WholeSecondTimer = BoardTest;

TEST_F(WholeSecondTimer, GivesEqualJobsEqualShares) {
  if (board().model().name != "riscv64-5.10-no-idle") GTEST_SKIP() << "it would take minutes";
  board().output_of("flameagent record -a -o /tmp/timer.flame -- brief-work timer 200");
  const std::string recording = new_recording_path();
  write_file(recording, board().fetch("/tmp/timer.flame"));
  const FoldedStacks jobs = analyse(recording).stacks.with("*_job");
  for (const char* job : {"first_job", "second_job", "third_job", "fourth_job"}) {
    expect_share(jobs.with(job).total(), jobs.total(), 0.25);
  }
}

using CoarseTimer = BoardTest;

TEST_F(CoarseTimer, LabelsAProfileWithTheRateOfTheTick) {
  if (board().model().name != "riscv64-5.10-lowres") GTEST_SKIP() << "it has a fine timer";
  const Arguments command = {"--", board().workload_path("shares"), "2"};
  const Profiled fast = record(command);
  EXPECT_TRUE(mentions(fast.messages, "cpu-clock at 250 Hz"));
  EXPECT_TRUE(mentions(fast.messages, "no high-resolution timers"));
  EXPECT_NEAR(static_cast<double>(fast.stacks.total()) / fast.kernel_s, 250, 15);
  expect_the_kernels_account(record_by_default(command));
}

}  // namespace
}  // namespace flame::test
