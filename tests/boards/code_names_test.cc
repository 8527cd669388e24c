// Code that is in no file of the board's own root: the kernel's, a JIT's and a container's.

#include <unistd.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class CodeNames : public BoardTest {
 protected:
  void SetUp() override {
    const std::string_view name = board().model().name;
    if (name != "local" && name != "riscv64-5.10" && name != "riscv64" && name != "aarch64") {
      GTEST_SKIP() << "runs on another board of this kind";
    }
  }

  static std::string in_container(const std::string& workload, const std::string& arguments) {
    return board().workload_path("container") + " " + board().workload_path(workload) + " " +
           arguments;
  }
};

class Containers : public CodeNames {
 protected:
  void SetUp() override {
    CodeNames::SetUp();
    if (IsSkipped() || board().emulated()) return;
    const RunResult tried = board().run(in_container("jit", "0 0"));
    if (tried.status == 77) GTEST_SKIP() << "this machine refuses namespaces: " << tried.err;
  }
};

void expect_profile_of_jit(const FoldedStacks& stacks) {
  EXPECT_GT(stacks.percent("main;first_phase;run;compiled first;spin"), 5) << stacks;
  EXPECT_GT(stacks.percent("main;second_phase;run;compiled again;spin"), 5) << stacks;
  EXPECT_GT(stacks.percent("main;third_phase;run;named at exit;spin"), 5) << stacks;
  EXPECT_EQ(stacks.with("first_phase;run;compiled again").total(), 0) << stacks;
  EXPECT_EQ(stacks.with("second_phase;run;compiled first").total(), 0) << stacks;
  EXPECT_GT(stacks.with("spin").percent("_start;...;main"), 97) << stacks;
}

TEST_F(CodeNames, ASystemWideProfileOfDdHasItsKernelStacksUnderItsUserFrames) {
  if (!board().emulated() && ::geteuid() != 0) GTEST_SKIP() << "needs root";
  const Profiled profiled =
      record({"-a", "--", "sh", "-c", "timeout 1 dd if=/dev/zero of=/dev/null bs=64k; true"});
  const FoldedStacks dd = profiled.stacks.with("dd");
  if (board().model().has_c910_kernel()) {
    EXPECT_GT(dd.percent("dd;*[!]];*[!]];...;*clear_user_[[]k]"), 50) << dd;
    return;
  }
  const FoldedStacks reading = dd.with("vfs_read_[[]k]");
  EXPECT_GT(reading.total(), dd.total() / 3) << profiled.stacks;
  // At least two user frames, none of which ends as a kernel frame does.
  EXPECT_GT(reading.percent("dd;*[!]];*[!]];...;*sys_read_[[]k];...;vfs_read_[[]k]"), 90)
      << reading;
  EXPECT_LT(reading.percent("*0x*_[[]k]"), 1) << reading;
}

TEST_F(CodeNames, AVmlinuxOfAnotherBuildIsRefusedAndTheBoardsNamesStay) {
  if (!board().emulated() && ::geteuid() != 0) GTEST_SKIP() << "needs root";
  const Profiled profiled = record({"--vmlinux", unstripped_workloads() + "/toy-kernel", "--", "dd",
                                    "if=/dev/zero", "of=/dev/null", "bs=1M", "count=300"});
  EXPECT_NE(profiled.messages.find("toy-kernel is not used to symbolize [kernel]"),
            std::string::npos)
      << profiled.messages;
  const char* frame = board().model().has_c910_kernel() ? "*clear_user_[[]k]" : "vfs_read_[[]k]";
  EXPECT_GT(profiled.stacks.with(frame).total(), 0) << profiled.stacks;
}

TEST_F(CodeNames, AModuleLoadedDuringTheRecordingHasItsNames) {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
  const std::string recording = new_recording_path();
  const std::string script =
      "sleep 0.3; insmod /opt/brd.ko rd_nr=1 rd_size=16384; for i in 1 2 3 4 5 6; do "
      "dd if=/dev/zero of=/dev/ram0 bs=1M count=16 conv=fsync; done";
  const RunResult recorded = flamehost({"connect", board().address(), "-F", kFrequencyHz, "-o",
                                        recording, "--", "sh", "-c", script});
  board().run("rmmod brd");
  ASSERT_EQ(recorded.status, 0) << recorded;
  const FoldedStacks stacks = analyse(recording).stacks;
  const char* chain = board().model().has_c910_kernel()
                          ? "dd;...;brd_*_[[]k]"
                          : "dd;...;*submit_bio*;...;brd_submit_bio_[[]k]";
  EXPECT_GT(stacks.with(chain).total(), 0) << stacks;
  const RunResult modules = flamehost({"report", recording, "--modules"});
  EXPECT_NE(modules.out.find("[brd]"), std::string::npos) << modules;
}

TEST_F(CodeNames, TheKernelsAreKeptPrivatelyUntilAModuleComesOrGoes) {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
  const auto kept_after_recording = [] {
    return board().output_of(
        "flameagent record -d 0.1s -f -o /tmp/kept.flame 2>/dev/null && rm /tmp/kept.flame && "
        "stat -c '%a %u %i' /tmp/flameagent-0.symbols");
  };
  const std::string first = kept_after_recording();
  EXPECT_TRUE(first.starts_with("400 0 ")) << first;
  EXPECT_EQ(kept_after_recording(), first);

  board().output_of("insmod /opt/brd.ko");
  const std::string loaded = kept_after_recording();
  board().output_of("rmmod brd && insmod /opt/brd.ko");
  const std::string reloaded = kept_after_recording();
  board().output_of("rmmod brd");
  EXPECT_NE(loaded, first);
  EXPECT_NE(reloaded, loaded);
  EXPECT_NE(kept_after_recording(), reloaded);

  const RunResult hidden = board().run(
      "sysctl kernel.kptr_restrict=2; flameagent record -d 0.1s -f -o /tmp/kept.flame; "
      "sysctl kernel.kptr_restrict=0; rm /tmp/kept.flame; test ! -e /tmp/flameagent-0.symbols");
  EXPECT_TRUE(mentions(hidden.err, "hides their addresses"));
  EXPECT_EQ(hidden.status, 0) << hidden;
}

TEST_F(CodeNames, TheKernelsAreNotReadWhileTheTargetIsMeasured) {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
  board().output_of("rm -f /tmp/flameagent-0.symbols");
  const FoldedStacks stacks =
      record({"-a", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=100"}).stacks;
  EXPECT_GT(stacks.with("*clear_user_[[]k]").total() + stacks.with("vfs_read_[[]k]").total(), 0)
      << stacks;
  EXPECT_EQ(stacks.with("kallsyms_expand_symbol*").total(), 0) << stacks;
  EXPECT_EQ(board().run("test -s /tmp/flameagent-0.symbols").status, 0);
}

TEST_F(CodeNames, JitCodeHasTheNameThatItHadAtTheTime) {
  const TempDir here;
  const std::string pid_file = board().emulated() ? "/tmp/jit.pid" : here / "jit.pid";
  const Profiled profiled =
      record({"--", "sh", "-c",
              "echo $$ >" + pid_file + "; exec " + board().workload_path("jit") + " 2.4"});
  board().run("rm /tmp/perf-$(cat " + pid_file + ").map " + pid_file);
  expect_profile_of_jit(profiled.stacks);
}

TEST_F(Containers, OnePathInTwoOfThemIsTwoPrograms) {
  const std::string script =
      in_container("jit", "2.4 1") + " & " + in_container("shares-static", "1 1") + "; wait";
  const FoldedStacks stacks = record({"--", "sh", "-c", script}).stacks.with("app");
  expect_profile_of_jit(stacks.without("run_round"));
  EXPECT_GT(stacks.percent("main;run_round;...;spin"), 5) << stacks;
  EXPECT_LT(stacks.percent("app+0x*"), 1) << stacks;
}

TEST_F(Containers, AProcessThatHasGoneBeforeItIsSeenHasItsNames) {
  const FoldedStacks stacks =
      record({"--", "sh", "-c", in_container("jit", "0.02 5")}).stacks.with("app");
  EXPECT_GT(stacks.percent("main;*_phase;...;spin"), 30) << stacks;
  EXPECT_EQ(stacks.with("app+0x*").total(), 0) << stacks;
}

}  // namespace
}  // namespace flame::test
