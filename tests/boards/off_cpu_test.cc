// Waits, against what tests/workloads/waits.c measures of itself.

#include "tests/boards/waits_test.h"

namespace flame::test {
namespace {

constexpr char kNap[] = "waits;_start;...;main;holder_round;nap;...;[[]sleeping]";
constexpr char kLockWait[] = "locker;...;live;locker_round;take_lock;...;[[]sleeping]";
constexpr char kEndlessWait[] = "blocked;...;live;wait_for_ever;...;[[]sleeping]";

// Otherwise stacks come from /proc, which on RISC-V does not tell a leaf function's caller.
bool has_switch_stacks() {
  return !board().model().has_c910_kernel();
}

using OffCpu = WaitsTest<BoardTest>;
using OffCpuUnprivileged = WaitsTest<UnprivilegedTest>;

TEST_F(OffCpu, ASleepAndALockWaitAreChargedToTheirStacksAndWallTimeAddsUp) {
  ASSERT_NO_FATAL_FAILURE(record_waits({"--", board().workload_path("waits"), "2"}));
  const FoldedStacks waits = view("off-cpu");
  if (has_switch_stacks()) {
    expect_time(waits, kNap, printed_us("nap"), 10);
    expect_time(waits, kLockWait, printed_us("take_lock"), 10);
  } else {
    EXPECT_TRUE(mentions(messages_, "this kernel gives no stack at a switch"));
    expect_time(waits, "blocked;...;futex_wait*;[[]sleeping]", printed_us("elapsed"), 10);
  }
  // On a busy machine it may wait long for its first turn.
  EXPECT_GT(waits.with("blocked;...;[[]sleeping]").percent(kEndlessWait), 90) << waits;

  const FoldedStacks wall = view("wall");
  expect_whole_lives(wall, {"waits", "locker", "blocked"}, !board().emulated());
  EXPECT_GT(wall.with("main;holder_round;compute;spin").without("[[]preempted]").total(), 0)
      << wall;
}

TEST_F(OffCpu, AThreadThatIsBlockedThroughoutAppearsWithItsStack) {
  const BoardJob job("waits");
  board().wait_until(fmt::format("grep -qs '(blocked) S' /proc/{}/task/*/stat", job.pid()));
  ASSERT_NO_FATAL_FAILURE(record_waits({"-p", job.pid(), "-d", "1s"}));
  const double elapsed_us = recorded_us();
  const FoldedStacks wall = view("wall");
  // An ordinary user may be allowed to profile a process and not to read its memory.
  const bool may_read = board().run(fmt::format("cat /proc/{}/syscall", job.pid())).status == 0 &&
                        board().output_of("id -u") == "0\n";
  expect_time(wall, may_read ? kEndlessWait : "blocked;...;[[]sleeping]", elapsed_us, 5);
  for (const char* thread : {"waits", "locker"}) expect_time(wall, thread, elapsed_us, 5);
}

TEST_F(OffCpu, AStormOfSwitchesIsThinnedAndStillAddsUp) {
  ASSERT_NO_FATAL_FAILURE(record_waits({"--", board().workload_path("waits"), "2", "storm"}));
  if (printed_us("trips") > 5000 && has_switch_stacks()) {
    EXPECT_NE(messages_.find("stacks were taken at"), std::string::npos) << messages_;
  }
  const FoldedStacks wall = view("wall");
  expect_whole_lives(wall, {"waits", "locker", "ping", "pong"}, true);
  if (!has_switch_stacks()) return;
  // The program's own figure includes the wait for a CPU, which a storm makes long.
  expect_time(wall, "waits;_start;...;main;holder_round;nap", printed_us("nap"), 10);
  expect_time(wall, kLockWait, printed_us("take_lock"), 10);
  // It may be preempted as it is born, before it has a function of its own.
  const FoldedStacks ping =
      view("off-cpu").with("ping").without("[[]stack not recorded]").without("*clone*;*_[[]k]");
  EXPECT_GT(ping.percent("live;ping"), 90) << ping;
}

TEST_F(OffCpu, TheWholeSystemHasKernelThreadsAndNoIdleTask) {
  if (!board().emulated()) GTEST_SKIP() << "needs root, and a machine of its own";
  ASSERT_NO_FATAL_FAILURE(record_waits({"-a", "-d", "1s"}));
  const FoldedStacks wall = view("wall");
  expect_time(wall, "kthreadd;...;kthreadd_[[]k];...;[[]sleeping]", recorded_us(), 5);
  EXPECT_EQ(wall.with("swapper*").total(), 0) << wall;
}

TEST_F(OffCpuUnprivileged, WaitsAreTimedWhereStacksAtASwitchAreForbidden) {
  start_agent(2);
  ASSERT_NO_FATAL_FAILURE(
      record_waits({"--", board().workload_path("waits"), "1.5"}, board().spare_address()));
  EXPECT_NE(messages_.find("stacks at a switch are not permitted"), std::string::npos) << messages_;
  const FoldedStacks wall = view("wall");
  expect_time(wall, "blocked;...;[[]sleeping]", printed_us("elapsed"), 10);
  expect_whole_lives(wall, {"waits", "locker"}, !board().emulated());
}

}  // namespace
}  // namespace flame::test
