// Stripped programs whose true profile is known. The percentages are those in tests/workloads.
// What a wake-up, a fork or an exec costs is not known, so those cases count the loop alone.

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Shares = BoardTest;
using SharesByName = EmulatedBoardTest;
using SharesOfBuild = ArchTest;

TEST_F(SharesByName, HoldForAProgramThatIsAlreadyRunning) {
  const BoardJob program("shares");
  board().wait_until("grep -q libplugin /proc/" + program.pid() + "/maps");
  expect_profile_of_shares(sample({"--name", "shares"}), "shares");
}

TEST_F(Shares, HoldWithALibraryLoadedWhileRecording) {
  expect_profile_of_shares(sample_command("shares"), "shares");
}

TEST_F(SharesOfBuild, HoldForAStaticProgram) {
  expect_profile_of_shares(sample_command("shares-static"), "shares-static");
}

TEST_F(SharesOfBuild, HoldForAProgramAtAFixedAddress) {
  expect_profile_of_shares(sample_command("shares-no-pie"), "shares-no-pie");
}

TEST_F(SharesOfBuild, HoldForAProgramWithNoBuildId) {
  expect_profile_of_shares(sample_command("shares-no-id"), "shares-no-id");
}

// These have no section headers or build id, and musl has no unwind tables.
TEST_F(SharesOfBuild, HoldWithMusl) {
  const std::string_view arch = board().model().arch;
  if (arch != "riscv64" && arch != "aarch64") GTEST_SKIP() << "not built for this architecture";
  for (const auto& [program, root] : {std::pair("shares-musl", ";ld-musl.so+*;main"),
                                      {"musl-static", ";libc_start_main_stage2;main"}}) {
    const FoldedStacks stacks = sample_command(program);
    // Without DWARF, each file's copy of spin is a function of its own, named with that file.
    expect_shares(stacks, {{"main;run_round;sort_keys;...;compare_keys;spin*", 15},
                           {"main;run_round;send_signal;...;on_signal;spin*", 10}});
    expect_rooted(stacks, std::string(program) + root);
  }
}

TEST_F(SharesOfBuild, HoldWithSignedReturnAddresses) {
  if (board().model().arch != "aarch64") GTEST_SKIP() << "only aarch64 signs them";
  ASSERT_EQ(board().run("grep -qw paca /proc/cpuinfo").status, 0);
  expect_profile_of_shares(sample_command("shares-pac"), "shares-pac");
}

TEST_F(SharesOfBuild, HoldForArmCodeThatCallsThumbCode) {
  if (board().model().arch != "armv7") GTEST_SKIP() << "only armv7 has two instruction sets";
  expect_profile_of_shares(sample_command("shares-arm"), "shares-arm");
}

// libc has no frame pointers and the kernel stops at 127 frames, so the other paths lose their top.
TEST_F(Shares, HoldWithFramePointersAlone) {
  if (board().model().arch == "armv7") GTEST_SKIP() << "its kernel cannot follow frame pointers";
  // GCC 12's leaf functions derail the riscv64 kernel's walk, and the short stack copy that mends
  // it ends inside a 20 KiB frame. The callers are not in the sample, and the stack must say so.
  const std::string above_big_frame =
      board().model().arch == "riscv64" ? "[truncated]" : "main;run_round";
  expect_shares(sample_command("shares-fp", {"--call-graph", "fp"}),
                {{"main;run_round;call_plugin;plugin_entry;plugin_filter;spin", 25},
                 {"main;run_round;call_inlined;inlined_outer;inlined_inner;spin", 20},
                 {"compare_keys;spin", 15},
                 {"recurse;recurse;recurse;spin", 10},
                 {above_big_frame + ";big_frame;spin", 20},
                 {"on_signal;spin", 10}});
}

TEST_F(Shares, HoldAcrossExistingAndLaterThreads) {
  const BoardJob program("threads");
  board().wait_until("[ $(ls /proc/" + program.pid() + "/task | wc -l) = 3 ]");
  const FoldedStacks stacks = sample({"-p", program.pid()});
  expect_shares(stacks.with("spin"), {{"threads;_start;...;main;main_thread;spin", 20},
                                      {"threads;*;...;existing_thread;spin", 50},
                                      {"threads;*;...;later_thread;spin", 30}});
  expect_rooted(stacks, "threads");
  EXPECT_EQ(stacks.with("main;...;*ing_thread").total(), 0) << stacks;
}

TEST_F(Shares, HoldAcrossForksAndExecs) {
  const FoldedStacks stacks = sample_command("family");
  expect_shares(stacks.with("spin"), {{"family;_start;...;main;parent_work;spin", 40},
                                      {"family;_start;...;main;forked_work;spin", 25},
                                      {"family-child;_start;...;main;executed_work;spin", 35}});
  expect_rooted(stacks, "family*");
}

TEST_F(SharesOfBuild, HoldUnderDemangledNames) {
  const FoldedStacks stacks = sample_command("classes");
  const std::string pipeline = "main;codec::run_pipeline*;";
  expect_shares(
      stacks,
      {{pipeline + "codec::Decoder::process*;spin*", 50},
       {pipeline + "codec::Window<float>::slide*;codec::Window<float>::accumulate*;spin*", 30},
       {pipeline + "std::*ostream*::put*;codec::Sink::overflow*;spin*", 20}});
  expect_rooted(stacks, "classes;_start;...;main");
}

}  // namespace
}  // namespace flame::test
