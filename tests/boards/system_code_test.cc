// Code that the host has no copy of: the board's libc, its vDSO and its kernel.

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using SystemCode = ArchTest;
using Kernel = EmulatedBoardTest;

constexpr char kKernelFrame[] = "*_[[]k]";

// Every stack that holds `callee` has it under `caller`.
void expect_called_only_by(const FoldedStacks& stacks, const std::string& callee,
                           const std::string& caller) {
  const FoldedStacks calls = stacks.without("[truncated]").with(callee);
  EXPECT_GT(calls.total(), 0) << "no " << callee << " in " << stacks;
  const FoldedStacks strays = calls.without(caller + ";...;" + callee);
  EXPECT_EQ(strays.total(), 0) << callee << " belongs under " << caller << ": " << strays;
}

TEST_F(SystemCode, StacksInsideLibcAndLibmReachTheRightCallers) {
  const FoldedStacks stacks = sample_command("in-libc");
  expect_rooted(stacks, "in-libc;_start;...;main;use_*", 95);
  EXPECT_GE(stacks.percent("use_*;*"), 75) << "the time should be spent in the libraries";
  const FoldedStacks running = stacks.with("main");
  expect_called_only_by(running, "*snprintf", "main;use_formatting");
  expect_called_only_by(running, "*malloc", "main;use_heap");
  expect_called_only_by(running, "*tgamma*", "main;use_math");
  for (const char* caller : {"use_strings", "use_heap", "use_formatting", "use_math"}) {
    EXPECT_GT(running.percent("main;" + std::string(caller) + ";*"), 2) << caller << running;
  }
  EXPECT_EQ(running.with("use_*;...;use_*").total(), 0) << running.with("use_*;...;use_*");
}

TEST_F(SystemCode, StacksInsideTheVdsoReachTheirCaller) {
  const FoldedStacks stacks = sample_command("in-kernel");
  expect_rooted(stacks, "in-kernel;_start;...;main");
  // Below libc's wrapper there is only the vDSO, or an interrupt.
  const FoldedStacks in_user = stacks.without(kKernelFrame);
  EXPECT_GT(in_user.percent("main;read_clock;*clock_gettime;*"), 10) << in_user;
}

TEST_F(SystemCode, TheGatewayHasItsInlinedFunctionsAndCallbacks) {
  const FoldedStacks stacks = sample_command("gateway");
  expect_rooted(stacks, "gateway;_start;...;main;run_event_loop");
  for (const char* chain : {"poll_sensor;receive_frame;verify_frame;frame_crc;crc16_update",
                            "analyse_reading;compute_spectrum;fft;fft_pass;butterfly",
                            "analyse_reading;find_median;*qsort*;...;compare_samples",
                            "publish_report;encode_json;json_bands;json_number;*snprintf"}) {
    EXPECT_GT(stacks.with(chain).total(), 0) << "no " << chain << " in " << stacks;
  }
}

TEST_F(Kernel, FramesAreNamedAndStandOnTheUserStack) {
  const FoldedStacks stacks = record({"--", board().workload_path("in-kernel"), "1"}).stacks;
  const FoldedStacks reading = stacks.with("main;read_zeros").with(kKernelFrame);
  EXPECT_GT(reading.total(), stacks.total() / 10) << stacks;
  const std::string kernel_part =
      board().model().has_c910_kernel() ? kKernelFrame : "*sys_read_[[]k];...;vfs_read_[[]k]";
  EXPECT_GT(reading.percent("read_zeros;*read;...;" + kernel_part), 80) << reading;
  // armv7 has a few samples in its exception vectors, which run at an address without symbols.
  EXPECT_LT(reading.percent("*0x*_[[]k]"), board().model().arch == "armv7" ? 3 : 1)
      << reading.with("*0x*_[[]k]");
}

}  // namespace
}  // namespace flame::test
