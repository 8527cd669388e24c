// The flight recorder, on a board with no host connected. The board skips its idle time.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

// Time races between two commands, so each case is one script. These are its words.
constexpr char kScriptWords[] =
    "cd /data; "
    "await() { for i in $(seq 600); do eval \"$1\" && return; sleep 0.1; done; cat /tmp/log; "
    "exit 1; }; "
    "start() { : >/tmp/log; flameagent record -o s.flame \"$@\" >/tmp/log 2>&1 & agent=$!; "
    "await 'grep -q \"recording to\" /tmp/log'; }; "
    "save() { kill -USR2 $agent; await \"grep -q saved./*s-$1.flame /tmp/log\"; }; "
    "stop() { kill $agent; wait $agent; }; "
    "trap 'kill -KILL $agent $target 2>/dev/null' EXIT; ";

class Overnight : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "riscv64-5.10-no-idle") GTEST_SKIP() << "it needs a fast clock";
    board().output_of("mkdir -p /data && mount -t tmpfs -o size=2m tmpfs /data");
  }
  void TearDown() override {
    if (IsSkipped()) return;
    if (HasFailure()) fmt::print("{}", log());
    BoardTest::TearDown();
    board().run("umount -l /data");
  }

  static std::string run_script(const std::string& script) {
    return board().output_of(kScriptWords + script);
  }
  static std::string log() { return board().fetch("/tmp/log"); }
  static std::string files() { return board().output_of("echo $(ls -A /data)"); }

  std::string fetch(const std::string& name) {
    std::string path = new_recording_path();
    write_file(path, board().fetch("/data/" + name));
    return path;
  }

  // It also checks that the file is whole.
  RunResult exported(const std::string& path, const std::string& view = "cpu") {
    RunResult result =
        flamehost({"export", path, "--view", view, "-s", unstripped_workloads("riscv64"), "-s",
                   "/usr/riscv64-linux-gnu/lib"});
    EXPECT_EQ(result.status, 0) << result;
    for (const char* complaint : {"damage", "breaks off", "left out"}) {
      EXPECT_FALSE(mentions(result.err, complaint)) << result.err;
    }
    return result;
  }
  FoldedStacks stacks_of(const std::string& name, const std::string& view = "cpu") {
    return FoldedStacks(exported(fetch(name), view).out);
  }
};

TEST_F(Overnight, ASpikeAfterALongQuietTimeIsSavedOnceWithItsLeadUp) {
  EXPECT_EQ(run_script("spiky 100 1 1 & target=$!; start -a --keep 30s --trigger 'cpu>80'; "
                       "sleep 90; ls -A; sleep 30; stop"),
            "");
  ASSERT_EQ(files(), "s-1.flame\n");
  const FoldedStacks stacks = stacks_of("s-1.flame");
  // A second at 99 Hz, and before it 30 s of 1%.
  EXPECT_GE(stacks.with("spiky;_start;...;main;rebuild_index").total(), 80U) << stacks;
  EXPECT_GE(stacks.with("spiky;_start;...;main;poll_inputs").total(), 8U) << stacks;
  const auto report = nlohmann::json::parse(
      flamehost({"report", last_recording_path(), "--json", "-s", unstripped_workloads("riscv64")})
          .out);
  EXPECT_EQ(report.at("functions").at(0).at("name"), "rebuild_index");
  const RunResult text =
      flamehost({"report", last_recording_path(), "-s", unstripped_workloads("riscv64")});
  EXPECT_TRUE(mentions(text.out, "  rebuild_index had "));
  EXPECT_NEAR(report.at("origin").at("duration_ns").get<double>() / 1e9, 35.5, 4.5);
}

TEST_F(Overnight, ALateFileHasTheStacksOfAnEarlyWaitAndThoseUnwoundOnTheBoard) {
  run_script(
      "spiky 1000 1 0.1 1000 & target=$!; sleep 2; start -p $target --keep 2s --off-cpu; "
      "sleep 12; save 1; stop; kill $target; "
      "spiky 6 0.5 & target=$!; start -p $target --keep 3s --unwind board; sleep 7; save 2; stop");
  const FoldedStacks waits = stacks_of("s-1.flame", "off-cpu");
  EXPECT_GE(waits.percent("*nanosleep*"), 99) << waits;
  EXPECT_NEAR(static_cast<double>(waits.total()) / 1e6, 1.7, 1.2);
  const FoldedStacks stacks = stacks_of("s-2.flame");
  EXPECT_GE(stacks.with("main;rebuild_index").total(), 35U) << stacks;
}

TEST_F(Overnight, AKillDuringASaveLeavesNoHalfFileAndHarmsNoEarlierOne) {
  run_script(
      "spiky 2 0.3 & target=$!; start -p $target --keep 5s; sleep 3; save 1; "
      "cp s-1.flame /tmp/before; kill-in-save .s-2.flame.part $agent && ! wait $agent && "
      "cmp s-1.flame /tmp/before");
  EXPECT_EQ(files(), ".s-2.flame.part s-1.flame\n");
  run_script("spiky 2 0.3 & target=$!; start -p $target --keep 5s; sleep 3; save 2; stop");
  EXPECT_EQ(files(), "s-1.flame s-2.flame\n");
  for (const char* name : {"s-1.flame", "s-2.flame"}) {
    EXPECT_GE(stacks_of(name).with("main;rebuild_index").total(), 15U);
  }
}

TEST_F(Overnight, AFullDiskIsReportedAndRecordingGoesOn) {
  EXPECT_EQ(run_script("spiky 4 0.3 & target=$!; start -p $target --keep 5s; save 1; "
                       "cat /dev/zero >ballast 2>/dev/null; kill -USR2 $agent; "
                       "await 'grep -q \"recording goes on\" /tmp/log'; rm ballast; ls -A; "
                       "sleep 5; save 2; stop; echo $?"),
            "s-1.flame\n1\n");
  EXPECT_TRUE(mentions(log(), "cannot write s-2.flame: the file system of s-N.flame has only"));
  EXPECT_GE(stacks_of("s-2.flame").with("main;rebuild_index").total(), 15U);
}

TEST_F(Overnight, MemoryIsFlatAndTheCapHoldsWhileProcessesAndBinariesComeAndGo) {
  // Each process runs a binary of its own, which is then deleted.
  std::istringstream figures(run_script(
      "echo mine >s-1.flame; start -a -F 19 --keep 2s --max-size 64K; n=1; "
      "for round in 1 2 3 4 5; do for i in $(seq 45); do "
      "cp /opt/family-child /tmp/p$round.$i; /tmp/p$round.$i 1; done; "
      "sleep 1; rm /tmp/p$round.*; save $((n += 1)); save $((n += 1)); sleep 6; "
      "echo $(grep RssAnon /proc/$agent/status | tr -dc 0-9) $(ls /proc/$agent/fd | wc -l) "
      "$(cat s-* | wc -c); done; stop"));
  std::vector<int> memory_kib;
  for (int kib = 0, descriptors = 0, bytes = 0; figures >> kib >> descriptors >> bytes;) {
    fmt::print("  {} KiB, {} descriptors, {} bytes on disk\n", kib, descriptors, bytes);
    memory_kib.push_back(kib);
    EXPECT_LT(descriptors, 190);
    EXPECT_LE(bytes, (64 << 10) + 5);
  }
  ASSERT_EQ(memory_kib.size(), 5U);
  EXPECT_LE(memory_kib[4], memory_kib[2] + 256);
  EXPECT_EQ(board().fetch("/data/s-1.flame"), "mine\n");
  EXPECT_FALSE(mentions(files(), "s-2.flame"));
  exported(fetch("s-11.flame"));
}

TEST_F(Overnight, ACapWithoutKeepLeavesTheNewestInWholeFiles) {
  run_script(
      "spiky 0.1 0.1 & target=$!; start -p $target -F 4999 --max-size 48K; "
      "await '[ -e s-3.flame -a ! -e s-1.flame ]'; stop");
  EXPECT_LE(std::stoi(board().output_of("cat /data/* | wc -c")), 48 << 10);
  const std::string names = files();
  const FoldedStacks stacks = stacks_of(names.substr(0, names.find(' ')));
  EXPECT_GE(stacks.percent("spiky;_start;...;main;rebuild_index"), 70) << stacks;
}

}  // namespace
}  // namespace flame::test
