// Stacks that the kernel's copy does not cover: see tests/workloads/large_stacks.c.

#include <fmt/core.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr char kShapeSeconds[] = "3";

// Under either caller. A fiber's stack starts at its own entry.
constexpr const char* kShapes[] = {"barely_used", "filled",  "huge",
                                   "allocated",   "recurse", "signalled;...;on_signal"};

void expect_no_false_caller(const FoldedStacks& stacks) {
  for (const char* crossed : {"left;...;right_leaf", "right;...;left_leaf"}) {
    EXPECT_EQ(stacks.with(crossed).total(), 0) << stacks.with(crossed);
  }
}

void expect_whole_stacks(const Profiled& profiled, double percent) {
  const FoldedStacks& stacks = profiled.stacks;
  expect_no_false_caller(stacks);
  expect_rooted(stacks.with("*_leaf"), "large-stacks*", percent);
  const FoldedStacks whole = stacks.without("[truncated]");
  // The smallest have a tenth of some 250 samples.
  for (const char* shape : kShapes) {
    EXPECT_GT(whole.percent(fmt::format("run_rounds;*;run_shape;{};...;*_leaf", shape)), 1)
        << shape << whole;
  }
  EXPECT_GT(whole.percent("fiber;*_leaf"), 1) << whole;
}

// Only a clock that counts instructions is safe from this machine's load.
void expect_all_time_sampled(const Profiled& profiled) {
  if (!board().emulated() || board().model().has_two_cpus()) return;
  EXPECT_NEAR(profiled.sampled_s / profiled.kernel_s, 1, 0.06);
}

class LargeStacks : public BoardTest {
 protected:
  void SetUp() override {
    if (board().output_of("id -u") != "0\n") GTEST_SKIP() << "needs root";
  }
};

// There are few samples, and on a busy machine some reads are interrupted.
TEST_F(LargeStacks, OfTheFirstThreadReachMainAndAddNoMemory) {
  const Profiled profiled =
      record_by_default({"--", board().workload_path("large-stacks"), kShapeSeconds});
  expect_whole_stacks(profiled, 94);
  EXPECT_EQ(profiled.stacks.without("[truncated]")
                .with("run_rounds")
                .percent("_start;...;main;run_rounds"),
            100);
  // The megabyte that `huge` never touches was read.
  EXPECT_LT(profiled.printed("grew_kb"), 300);
  fmt::print("  {:.2f} s sampled, of the kernel's {:.2f} s\n", profiled.sampled_s,
             profiled.kernel_s);
}

TEST_F(LargeStacks, OfAnotherThreadReachItsStartWhenAttached) {
  const BoardJob program("large-stacks 600 thread");
  board().wait_until("grep -q 'Threads:.2' /proc/" + program.pid() + "/status");
  expect_whole_stacks(record_by_default({"-p", program.pid(), "-d", kShapeSeconds}), 94);
}

TEST_F(LargeStacks, OfAChildOfAnotherThreadReachThatThreadsStart) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  expect_whole_stacks(
      record_by_default({"--", board().workload_path("large-stacks"), kShapeSeconds, "forked"}),
      94);
}

// Each shape has only some 15 samples, of which a slow board may cut the first few.
TEST_F(LargeStacks, AreUnwoundOnTheBoardToo) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const FoldedStacks stacks =
      record_by_default(
          {"--unwind", "board", "--", board().workload_path("large-stacks-tables"), "1.5"})
          .stacks;
  expect_no_false_caller(stacks);
  for (const char* shape : {"barely_used", "filled", "huge"}) {
    const FoldedStacks under = stacks.with(std::string(shape) + ";*_leaf");
    EXPECT_GT(under.percent("main;run_rounds"), 50) << shape << under;
  }
  EXPECT_EQ(stacks.with("[truncated];...;fiber;*_leaf").total(), 0) << stacks.with("fiber");
}

// The agent keeps the thread off one CPU, and another can run it meanwhile.
TEST_F(LargeStacks, OfAThreadThatMigratesHaveNoCallerFromLater) {
  if (board().output_of("nproc") == "1\n") GTEST_SKIP() << "needs two CPUs";
  const FoldedStacks stacks =
      record({"--", board().workload_path("large-stacks"), "2", "hopping"}).stacks;
  expect_no_false_caller(stacks);
  EXPECT_GT(stacks.with("main;run_rounds;...;huge;*_leaf").total(), 0) << stacks;
}

// Above 250 Hz, those of the first quarter of a second are cut.
TEST_F(LargeStacks, ThatALargerCopyHoldsReachMain) {
  const Profiled profiled = record({"--", board().workload_path("large-frame"), "3"});
  expect_rooted(profiled.stacks.with("under_large_frame"), "large-frame;_start;...;main", 70);
  expect_all_time_sampled(profiled);
}

using LargeStacksAlone = EmulatedBoardTest;

// It runs on while the agent waits, so its memory is never that of the sample.
TEST_F(LargeStacksAlone, OfARealTimeThreadAreCutRatherThanGuessed) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const Profiled profiled =
      record_by_default({"--", board().workload_path("large-stacks"), "1.5", "real-time"});
  expect_no_false_caller(profiled.stacks);
  EXPECT_EQ(profiled.stacks.with("huge;*_leaf").percent("[truncated]"), 100) << profiled.stacks;
  EXPECT_GT(profiled.stacks.with("barely_used").percent("main;run_rounds"), 50) << profiled.stacks;
  EXPECT_TRUE(mentions(profiled.messages, "not real-time"));
}

using LargeStacksOfAUser = UnprivilegedTest;

// Without real-time priority nothing shows that the thread has not run since its sample.
TEST_F(LargeStacksOfAUser, ReachMainOrAreCut) {
  start_agent(2);
  const FoldedStacks stacks =
      record_by_default({"--", board().workload_path("large-stacks"), kShapeSeconds},
                        board().spare_address())
          .stacks;
  expect_no_false_caller(stacks);
  expect_rooted(stacks, "large-stacks", 15);
  EXPECT_EQ(stacks.with("huge;*_leaf").percent("[truncated]"), 100) << stacks;
  EXPECT_GT(stacks.with("barely_used").percent("main;run_rounds"), 70) << stacks;
}

}  // namespace
}  // namespace flame::test
