// The ways to make a recording, and who may make one.

#include <fmt/core.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Recording = EmulatedBoardTest;

TEST_F(Recording, TakesCyclesByNameWhereTheySampleAndSaysSoWhereNot) {
  const Arguments flags = {"-e", "cycles", "--", board().workload_path("shares"), "0.5"};
  if (board().model().cycles == Cycles::kSample) {
    const Profiled profiled = record(flags);
    EXPECT_EQ(profiled.event, "cycles");
    EXPECT_GT(profiled.stacks.percent("main;run_round"), 50) << profiled.stacks;
    return;
  }
  Arguments arguments = {"connect", board().address()};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  const RunResult refused = flamehost(arguments);
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_TRUE(mentions(refused.err, "use -e cpu-clock"));
}

TEST_F(Recording, AKernelWarningWouldFailACase) {
  board().output_of("echo '<4>WARNING: made up' >/dev/kmsg");
  EXPECT_TRUE(mentions(board().take_kernel_warnings(), "WARNING: made up"));
}

TEST_F(Recording, OfTheWholeSystemHasProgramsThatRunAndThatStartLater) {
  const BoardJob running("shares");
  const BoardJob starting("sh -c 'while :; do family-child 10000000; done'");
  const FoldedStacks stacks = record({"-a", "-d", "1.5s"}).stacks;
  const FoldedStacks shares = stacks.with("shares");
  const FoldedStacks children = stacks.with("family-child;...;spin");
  ASSERT_GT(shares.total(), 20) << stacks;
  ASSERT_GT(children.total(), 10) << stacks;
  EXPECT_GT(shares.percent("shares;_start;...;main;run_round"), 90) << shares;
  EXPECT_GT(children.percent("family-child;_start;...;main;executed_work;spin"), 90) << children;
}

TEST_F(Recording, OnTheBoardNeedsNoNetworkAndNoSysroot) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  clear_cache();
  const FoldedStacks stacks = gather([&](const std::string& seconds) {
    board().output_of(
        fmt::format("flameagent record --embed-binaries -F {} -o /tmp/run.flame -- shares {}",
                    kFrequencyHz, seconds));
    const std::string recording = new_recording_path();
    write_file(recording, board().fetch("/tmp/run.flame"));
    board().output_of("rm /tmp/run.flame");
    return analyse(recording).stacks;
  });
  expect_profile_of_shares(stacks, "shares");
}

TEST_F(Recording, OpensWithNoCacheSymbolsOrBoardAndSoDoesItsPackedCopy) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  clear_cache();
  record({"--", board().workload_path("shares"), "1"});
  const std::string recording = last_recording_path();
  const RunResult with_files =
      flamehost({"export", recording, "-s", unstripped_workloads(board().model().arch)});
  clear_cache();
  const std::string packed = new_recording_path();
  ASSERT_EQ(flamehost({"pack", recording, "-o", packed}).status, 0);
  for (const std::string& input : {recording, packed}) {
    const RunResult alone = flamehost({"export", input});
    EXPECT_EQ(alone.out, with_files.out);
    expect_rooted(FoldedStacks(alone.out).with("main"), "shares;_start");
    EXPECT_GT(FoldedStacks(alone.out).percent("main;run_round;...;spin"), 70) << alone;
  }
}

TEST_F(Recording, WithAWrongTokenRunsNothingAndLeavesTheAgentServing) {
  const std::string recording = new_recording_path();
  const Arguments touch = {"connect", board().address(), "-o",          recording,
                           "--",      "touch",           "/tmp/touched"};
  const RunResult refused = flamehost(touch, "not-the-token-of-this-board");
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_TRUE(mentions(refused.err, "token")) << refused;
  EXPECT_FALSE(std::filesystem::exists(recording));
  EXPECT_NE(board().run("rm /tmp/touched").status, 0);

  const RunResult accepted = flamehost(touch);
  EXPECT_EQ(board().run("rm /tmp/touched").status, 0) << accepted;
}

using Unprivileged = UnprivilegedTest;

TEST_F(Unprivileged, IsToldWhichSettingForbidsSampling) {
  start_agent(3);
  const RunResult refused =
      flamehost({"connect", board().spare_address(), "--", board().workload_path("shares"), "1"});
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_TRUE(mentions(refused.err, "perf_event_paranoid")) << refused;
}

TEST_F(Unprivileged, GetsUserStacksWhereTheKernelIsOutOfBounds) {
  start_agent(2);
  const Profiled profiled =
      record({"--", board().workload_path("shares"), "1.5"}, board().spare_address());
  EXPECT_TRUE(mentions(profiled.messages, "perf_event_paranoid")) << profiled.messages;
  // A PMU's interrupt can still land in the kernel. Such a sample tells nothing of where.
  const FoldedStacks in_kernel = profiled.stacks.with("*_[[]k]").without("[kernel]_[k]");
  EXPECT_EQ(in_kernel.total(), 0) << in_kernel;
  EXPECT_GT(profiled.stacks.percent("shares;_start;...;main;run_round"), 90) << profiled.stacks;
}

}  // namespace
}  // namespace flame::test
