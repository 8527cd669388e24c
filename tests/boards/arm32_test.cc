// What is particular to 32-bit Arm programs, on their own kernel and on a 64-bit one.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class Armv7 : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().arch != "armv7") GTEST_SKIP() << "needs a 32-bit kernel";
  }
};

// Then nothing states the frames of C code, nor even which of it is Thumb.
TEST_F(Armv7, StacksAreWholeWithoutTheUnstrippedBuild) {
  for (const char* workload : {"shares-static", "shares-arm", "classes"}) {
    const std::string recording = new_recording_path();
    const RunResult recorded = flamehost({"connect", board().address(), "-F", kFrequencyHz, "-o",
                                          recording, "--", board().workload_path(workload), "0.6"});
    ASSERT_EQ(recorded.status, 0) << recorded;
    const RunResult report = flamehost({"report", recording, "--json"});
    const double whole = nlohmann::json::parse(report.out).at("complete_stacks");
    fmt::print("  {:.1f}% of stacks are whole\n", 100 * whole);
    EXPECT_GE(whole, 0.97) << workload << report.err;
  }
}

TEST_F(Armv7, FramePointersGiveShortTrueStacksAndSayWhy) {
  const Profiled profiled =
      record({"--call-graph", "fp", "--", board().workload_path("shares-fp"), "1"});
  EXPECT_NE(profiled.messages.find("cannot follow the frame pointers"), std::string::npos)
      << profiled.messages;
  const FoldedStacks big = profiled.stacks.with("big_frame;spin");
  EXPECT_GT(big.total(), 0) << profiled.stacks;
  EXPECT_EQ(big.with("[truncated];big_frame;spin").total(), big.total()) << big;
}

// The stack then ends where user memory does, and so do the kernel's copies. Some of its records
// are then no multiple of 8 bytes long.
TEST_F(Armv7, StacksAreWholeWithoutAddressRandomization) {
  board().output_of("sysctl -w kernel.randomize_va_space=0");
  const FoldedStacks stacks = sample_command("in-libc");
  board().output_of("sysctl -w kernel.randomize_va_space=2");
  expect_rooted(stacks, "in-libc;_start;...;main;use_*", 95);
}

TEST_F(Armv7, ABoardThatAKernelWarningWouldCrashIsNotRecorded) {
  board().output_of("sysctl -w kernel.panic_on_warn=1");
  const RunResult refused = flamehost({"connect", board().address(), "-o", new_recording_path(),
                                       "--", board().workload_path("shares"), "0.1"});
  board().output_of("sysctl -w kernel.panic_on_warn=0");
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_TRUE(mentions(refused.err, "kernel.panic_on_warn=0"));
}

class Armv7OnAarch64 : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "aarch64-5.10") GTEST_SKIP() << "runs on one 64-bit Arm board";
  }
};

TEST_F(Armv7OnAarch64, SharesHoldWithEitherAgent) {
  const BoardJob agent(fmt::format("FLAME_TOKEN={} flameagent-armv7 --listen 0.0.0.0:{}", kToken,
                                   Board::kSparePort));
  board().wait_for_listener(Board::kSparePort);
  for (const std::string& address : {board().address(), board().spare_address()}) {
    const FoldedStacks stacks = gather([&](const std::string& seconds) {
      return record({"--", board().workload_path("shares-armv7"), seconds}, address).stacks;
    });
    expect_profile_of_shares(stacks, "shares-armv7");
  }
  const Profiled wide =
      record({"--", board().workload_path("shares"), "0.3"}, board().spare_address());
  EXPECT_NE(wide.messages.find("came from 64-bit programs"), std::string::npos) << wide.messages;
  EXPECT_GT(wide.stacks.percent("[truncated];spin"), 50) << wide.stacks;
}

}  // namespace
}  // namespace flame::test
