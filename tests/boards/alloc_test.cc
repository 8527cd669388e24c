// --alloc with uprobes, and its choice of them. The bytes are those in
// tests/workloads/allocations.cc.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tests/agent/support/transcript.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr int kRounds = 20;

const std::map<std::string, double> kBytesPerRound = {
    {"by_malloc", 1000},       {"by_calloc", 2000},         {"by_realloc", 3000},
    {"by_reallocarray", 4000}, {"by_posix_memalign", 5000}, {"by_aligned_alloc", 6000},
    {"by_memalign", 7000},     {"by_valloc", 8000},         {"by_pvalloc", 9000},
    {"by_new", 1100},          {"by_array_new", 1200},      {"by_nothrow_new", 1300},
    {"by_aligned_new", 140},   {"in_thread", 1500},         {"in_child", 1600}};

double bytes_under(const FoldedStacks& stacks, const std::string& chain) {
  return static_cast<double>(stacks.with(chain).total());
}

// Of a round that frees nothing. The first of realloc's two blocks goes all the same.
double leaked_bytes(const std::string& site) {
  return site == "by_realloc" ? 2000 : kBytesPerRound.at(site);
}

// For a recording that begins and ends within a round. Returns their number.
double expect_equal_rounds(const FoldedStacks& stacks) {
  const double rounds = bytes_under(stacks, "by_malloc") / kBytesPerRound.at("by_malloc");
  EXPECT_GE(rounds, 5) << stacks;
  for (const auto& [site, bytes] : kBytesPerRound) {
    EXPECT_NEAR(bytes_under(stacks, site) / bytes, rounds, 2) << site << stacks.with(site);
  }
  return rounds;
}

class Alloc : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().has_c910_kernel()) GTEST_SKIP() << "its kernel has no uprobes";
    if (board().run("[ -d /sys/bus/event_source/devices/uprobe ] && [ $(id -u) = 0 ]").status !=
        0) {
      ASSERT_FALSE(board().emulated());
      GTEST_SKIP() << "needs root, and a kernel with uprobes";
    }
    if (board().model().arch == "armv7") GTEST_SKIP() << "its C library's malloc is Thumb code";
  }

  FoldedStacks view(const std::string& name) const {
    return FoldedStacks(
        flamehost({"export", recording_, "-f", "folded", "--view", name, "-s", symbols()}).out);
  }

  FoldedStacks allocations(const Arguments& flags) {
    recording_ = new_recording_path();
    Arguments arguments = {"connect", board().address(), "--alloc", "-o", recording_};
    arguments.insert(arguments.end(), {"-s", symbols(), "--call-graph", "dwarf,4096"});
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    connected_ = flamehost(arguments);
    EXPECT_EQ(connected_.status, 0) << connected_.err;
    return view("alloc");
  }

  FoldedStacks allocations_of_running(const BoardJob& program) {
    board().wait_until("grep -q libc.so /proc/" + program.pid() + "/maps");
    FoldedStacks stacks = allocations({"-p", program.pid(), "-d", "1s"});
    // The kernel warns if a process that is being killed is the last to hold a uprobe.
    if (board().emulated()) {
      board().wait_until("! grep -q flameagent /sys/kernel/tracing/uprobe_events");
    }
    return stacks;
  }

  static std::string symbols() { return unstripped_workloads(board().model().arch); }
  bool said(const std::string& text) const {
    return connected_.err.find(text) != std::string::npos;
  }

  // The kernel maps this page into a process at its first probe.
  static bool was_probed(const BoardJob& job) {
    return board().fetch("/proc/" + job.pid() + "/maps").find("[uprobes]") != std::string::npos;
  }

  std::string recording_;
  RunResult connected_;
};

class AllocOnArmv7 : public Alloc {
 protected:
  void SetUp() override {
    if (board().model().arch != "armv7") GTEST_SKIP() << "only armv7 has Thumb code";
  }
};

TEST_F(AllocOnArmv7, FollowsArmCodeAndNamesWhatIsThumb) {
  const BoardJob program("allocations-arm 0");
  const FoldedStacks stacks = allocations_of_running(program);
  EXPECT_GE(bytes_under(stacks, "main;run_round;by_new"), 5 * kBytesPerRound.at("by_new"));
  EXPECT_EQ(bytes_under(stacks, "by_malloc"), 0);
  EXPECT_TRUE(said("no uprobes for Thumb code")) << connected_.err;
  EXPECT_FALSE(said("could not be followed")) << connected_.err;
  EXPECT_EQ(board().run("kill -0 " + program.pid()).status, 0);
}

TEST_F(AllocOnArmv7, RefusesWhenEveryAllocatorIsThumb) {
  const RunResult result =
      flamehost({"connect", board().address(), "--alloc", "-o", new_recording_path(), "-s",
                 symbols(), "--", board().workload_path("allocations-static"), "1"});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(mentions(result.err, "no uprobes for Thumb code"));
  EXPECT_TRUE(mentions(result.err, "flameagent preload"));
}

TEST_F(Alloc, FollowsTheBlocksOfARunningProgramAndProbesNoOtherProcess) {
  const BoardJob bystander("allocations 0");
  const BoardJob program("allocations leak 0");
  const double rounds = expect_equal_rounds(allocations_of_running(program));
  EXPECT_TRUE(was_probed(program));
  EXPECT_FALSE(was_probed(bystander));
  const FoldedStacks heap = view("heap");
  for (const auto& [site, bytes] : kBytesPerRound) {
    if (site == "in_child") continue;  // The heap of a brief process goes with it.
    EXPECT_NEAR(bytes_under(heap, site) / leaked_bytes(site), rounds / 2, 2) << site << heap;
  }
  EXPECT_NE(connected_.out.find("by_array_new"), std::string::npos) << connected_.out;
}

TEST_F(Alloc, IsListedByTop) {
  const RunResult result = flamehost({"top", board().address(), "--alloc", "-I", "1h", "-E", "0",
                                      "--call-graph", "dwarf,4096", "-s", symbols(), "--",
                                      board().workload_path("allocations-static"), "5"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_NE(result.out.find("bytes  function"), std::string::npos) << result;
  EXPECT_NE(result.out.find("by_pvalloc"), std::string::npos) << result;
}

TEST_F(Alloc, CountsAChildThatHasThreadsAndChildrenOrSaysThatItMayBeLow) {
  const FoldedStacks stacks = allocations(
      {"--", board().workload_path("allocations-static"), "child", std::to_string(kRounds)});
  const double rounds = bytes_under(stacks, "by_malloc") / kBytesPerRound.at("by_malloc");
  fmt::print("  {} of {} rounds\n", rounds, kRounds);
  if (!said("a child process's totals may be low")) {
    EXPECT_EQ(rounds, kRounds) << connected_.err;
  }
}

TEST_F(Alloc, RemovesItsProbesAndADeadAgentsButNoOthers) {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
  const std::string list = "/sys/kernel/tracing/uprobe_events";
  for (const char* group : {"flameagent_4194303_1", "other"}) {
    board().output_of(fmt::format("echo p:{}/p0 /bin/busybox:0 >>{}", group, list));
  }
  allocations({"--", board().workload_path("allocations-static"), "1"});
  board().wait_until("! grep -q flameagent " + list);
  EXPECT_EQ(board().run("echo -:other/p0 >>" + list).status, 0);
}

TEST_F(Alloc, LeavesNoProbeWhenTheAgentIsKilled) {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
  const BoardJob program("allocations-static 0");
  const BoardJob agent(
      fmt::format("FLAME_TOKEN={} /opt/flameagent --listen 0.0.0.0:{}", kToken, Board::kSparePort));
  board().wait_for_listener(Board::kSparePort);
  const Workstation user;
  const Process host({flamehost_path(), "connect", board().spare_address(), "--alloc", "-s",
                      symbols(), "-p", program.pid()},
                     user.options({.environment = {{"FLAME_TOKEN", kToken}}}));
  board().wait_until("grep -q uprobes /proc/" + program.pid() + "/maps");
  const std::string is_defined =
      "grep -q flameagent_" + agent.pid() + "_ /sys/kernel/tracing/uprobe_events";
  ASSERT_EQ(board().run(is_defined).status, 0);
  board().output_of("kill -9 " + agent.pid());
  board().wait_until("! " + is_defined);
  EXPECT_EQ(board().run("kill -0 " + program.pid()).status, 0);
}

using NoUprobes = BoardTest;

TEST_F(NoUprobes, IsSaidWithARemedyWhereTheLibraryCannotWorkEither) {
  if (!board().model().has_c910_kernel()) GTEST_SKIP() << "its kernel has uprobes";
  const BoardJob program("allocations 0");
  board().wait_until("grep -q libc.so /proc/" + program.pid() + "/maps");
  const std::map<std::string, Arguments> targets_by_remedy = {
      {"link it dynamically", {"--", board().workload_path("allocations-static"), "1"}},
      {"restart it as `flameagent preload", {"-p", program.pid()}},
      {"start one as `flameagent preload", {"-a"}}};
  for (const auto& [remedy, target] : targets_by_remedy) {
    Arguments arguments = {"connect", board().address(), "--alloc", "-o", new_recording_path()};
    arguments.insert(arguments.end(), target.begin(), target.end());
    const RunResult result = flamehost(arguments);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(mentions(result.err, "CONFIG_UPROBE_EVENTS"));
    EXPECT_TRUE(mentions(result.err, remedy));
  }
}

TEST_F(Alloc, FollowsEachBlockOfAStrippedStaticProgramPastAThrowAndAnExec) {
  const FoldedStacks stacks = allocations(
      {"--", board().workload_path("allocations-static"), "exec", std::to_string(kRounds)});
  EXPECT_FALSE(said("exited with status") || said("could not be followed")) << connected_.err;
  const FoldedStacks heap = view("heap");
  for (const auto& [site, bytes] : kBytesPerRound) {
    const std::string chain = site == "in_thread" ? site : "main;run_round;" + site;
    EXPECT_NEAR(bytes_under(stacks, chain) / bytes, kRounds, 1) << site << stacks.with(site);
    if (site == "in_child") continue;
    EXPECT_EQ(bytes_under(heap, site), leaked_bytes(site) * kRounds / 2) << site << heap;
  }
  EXPECT_EQ(bytes_under(stacks, "before_exec"), 1700);
  EXPECT_EQ(bytes_under(heap, "before_exec"), 0);
  EXPECT_LT(bytes_under(stacks, "too_large"), 1 << 20);
}

TEST_F(Alloc, FollowsARunningProgramWithItsOwnOperatorNew) {
  if (board().model().name == "aarch64-5.10") GTEST_SKIP() << "runs on another board of this kind";
  const BoardJob program("allocations-pooled 0");
  expect_equal_rounds(allocations_of_running(program));
  // One block may be in use when the recording ends.
  const FoldedStacks heap = view("heap");
  EXPECT_LE(bytes_under(heap, "by_*") + bytes_under(heap, "in_child"), 9000) << heap;
}

TEST_F(Alloc, CountsAStormOrSaysThatTheTotalsAreLow) {
  const int requests = board().emulated() ? 10'000 : 30'000;
  const FoldedStacks stacks =
      allocations({"-F", kFrequencyHz, "--", board().workload_path("allocations-static"), "storm",
                   std::to_string(requests)});
  const double share = bytes_under(stacks, "storm_*") / (32.0 * requests);
  fmt::print("  {:.1f}% of a storm's bytes\n", 100 * share);
  EXPECT_LE(share, 1);
  if (!said("totals may be low")) {
    EXPECT_GE(share, 0.99) << connected_.err;
    EXPECT_EQ(bytes_under(view("heap"), "storm_*"), 0);
  }
  EXPECT_NEAR(stacks.with("storm_*").percent("storm_large"), 75, 5) << stacks;

  // The loop's counter is on the stack or in a register, and must not make each stack a new one.
  const Transcript transcript(read_file(recording_));
  EXPECT_LT(std::ranges::count_if(transcript.samples, &wire::Sample::heap_stack), requests / 10);

  // Most of the processor's time goes into getting past the probe.
  const FoldedStacks cpu = view("cpu");
  EXPECT_EQ(cpu.with("*uprobes]*").total(), 0) << cpu;
  EXPECT_GE(cpu.with("malloc").percent("main;storm_*;malloc"), 95) << cpu;
}

TEST_F(Alloc, AsksForTheSymbolsOfAStrippedStaticProgram) {
  const RunResult result =
      flamehost({"connect", board().address(), "--alloc", "-o", new_recording_path(), "--",
                 board().workload_path("allocations-static"), "1"});
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.err.find("unstripped build with -s"), std::string::npos) << result.err;
}

}  // namespace
}  // namespace flame::test
