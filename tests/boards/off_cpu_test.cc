// Waits, against what tests/workloads/waits.c measures of itself.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr char kNap[] = "waits;_start;...;main;holder_round;nap;...;[[]sleeping]";
constexpr char kLockWait[] = "locker;...;live;locker_round;take_lock;...;[[]sleeping]";
constexpr char kEndlessWait[] = "blocked;...;live;wait_for_ever;...;[[]sleeping]";

// Otherwise stacks come from /proc, which on RISC-V does not tell a leaf function's caller.
bool has_switch_stacks() {
  return !board().model().has_c910_kernel();
}

template <typename Base>
class WaitsTest : public Base {
 protected:
  std::string output_of(Arguments arguments) const {
    arguments.insert(arguments.end(), {"-s", unstripped_workloads(board().model().arch)});
    const RunResult result = Base::flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  void record_waits(const Arguments& flags, const std::string& address = board().address()) {
    recording_ = Base::new_recording_path();
    Arguments arguments = {"connect", address, "--off-cpu", "-o", recording_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const RunResult result = Base::flamehost(arguments);
    ASSERT_EQ(result.status, 0) << result;
    messages_ = "\n" + result.out + result.err;
  }

  FoldedStacks view(const std::string& name) const {
    return FoldedStacks(output_of({"export", recording_, "-f", "folded", "--view", name}));
  }

  double printed_us(const std::string& name) const {
    const size_t line = messages_.find("\n" + name + " ");
    if (line == std::string::npos) throw std::runtime_error("no " + name + " in" + messages_);
    return std::stod(messages_.substr(line + name.size() + 2));
  }

  double recorded_us() const {
    const std::string text = output_of({"report", recording_, "--json"});
    const nlohmann::json report = nlohmann::json::parse(text);
    return report.at("origin").at("duration_ns").get<double>() / 1e3;
  }

  static void expect_time(const FoldedStacks& stacks, const std::string& chain, double truth_us,
                          double percent) {
    const auto found_us = static_cast<double>(stacks.with(chain).total());
    fmt::print("  {:+.2f}% of {:.0f} ms: {}\n", 100 * (found_us / truth_us - 1), truth_us / 1e3,
               chain);
    EXPECT_NEAR(found_us, truth_us, truth_us * percent / 100) << chain << '\n' << stacks;
  }

  // A busy machine draws out the start and the end, which the workload cannot time.
  void expect_whole_lives(const FoldedStacks& wall, const std::vector<std::string>& threads,
                          bool is_busy) const {
    const double least_us = printed_us("elapsed");
    const double most_us = recorded_us();
    for (const std::string& thread : threads) {
      const auto found_us = static_cast<double>(wall.with(thread).total());
      fmt::print("  {:+.2f}% of {:.0f} ms: {}\n", 100 * (found_us / least_us - 1), least_us / 1e3,
                 thread);
      EXPECT_GE(found_us, 0.95 * least_us) << thread << wall;
      EXPECT_LE(found_us, 1.05 * (is_busy ? most_us : least_us)) << thread << wall;
    }
  }

  std::string recording_;
  std::string messages_;
};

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
  expect_time(wall, kNap, printed_us("nap"), 10);
  expect_time(wall, kLockWait, printed_us("take_lock"), 10);
  const FoldedStacks ping = view("off-cpu").with("ping").without("[[]stack not recorded]");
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
