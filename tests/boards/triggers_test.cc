// Each trigger, with no host connected. No test board has a sensor, so the temperature is made up.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/base/strings.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class Triggers : public BoardTest {
 protected:
  struct Piece {
    nlohmann::json triggers;
    FoldedStacks stacks;
    std::string path;
  };

  static constexpr const char* kRecord = "flameagent record --keep 5s -o /tmp/pieces/p.flame";

  void SetUp() override {
    if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "runs on riscv64-5.10";
    board().output_of("rm -rf /tmp/pieces; mkdir /tmp/pieces");
  }

  void TearDown() override {
    if (!IsSkipped()) board().run("rm -rf /tmp/pieces /tmp/pieces.log");
    BoardTest::TearDown();
  }

  static std::string record_with(const std::string& flags) {
    return board().output_of(fmt::format("{} {} 2>&1", kRecord, flags));
  }

  static std::string in_background(const std::string& flags) {
    return fmt::format("sh -c \"exec {} {} 2>/tmp/pieces.log\"", kRecord, flags);
  }

  static void wait_for_log(const std::string& text) {
    board().wait_until("grep -q '" + text + "' /tmp/pieces.log");
  }

  std::vector<Piece> fetch_pieces() {
    std::vector<Piece> pieces;
    const std::string names = board().output_of("ls /tmp/pieces");
    for (const std::string_view name : base::split(names, "\n")) {
      const std::string path = new_recording_path();
      write_file(path, board().fetch("/tmp/pieces/" + std::string(name)));
      pieces.push_back(
          {nlohmann::json::parse(flamehost({"report", path, "--json"}).out).at("triggers"),
           analyse(path).stacks, path});
    }
    return pieces;
  }
};

TEST_F(Triggers, ASpikeFiresOnceAndTheStartUpDoesNot) {
  const std::string log = record_with("--trigger 'cpu>50' -d 6s -- incidents spike 1.5 60");
  EXPECT_TRUE(mentions(log, "cpu>50% fired"));
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_EQ(pieces.size(), 1U) << log;
  ASSERT_EQ(pieces[0].triggers.size(), 1U) << pieces[0].triggers;
  EXPECT_GT(pieces[0].triggers[0].at("value"), 50);
  EXPECT_GT(pieces[0].stacks.with("main;rebuild_index").total(), 70U) << pieces[0].stacks;
}

TEST_F(Triggers, ASpikeOfOneSecondFiresForTheWholeSystem) {
  const std::string log = record_with("-a --trigger 'cpu>80' -- incidents spike 0.8 0.2");
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_EQ(pieces.size(), 1U) << log;
  ASSERT_EQ(pieces[0].triggers.size(), 2U) << log;
  EXPECT_EQ(pieces[0].triggers[0].at("condition"), "cpu>80%");
  EXPECT_GT(pieces[0].triggers[0].at("time_s"), 1.5) << log;
}

TEST_F(Triggers, MemoryAndASlowSpanFireOnlyTheirOwnConditions) {
  const std::string both = "--trigger 'rss>16M' --trigger 'span:frame>300ms' -- incidents ";
  std::string log = record_with(both + "grow 0.2 2.2");
  log += record_with(both + "stall 0.5 0.2");
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_GE(pieces.size(), 2U) << log;
  EXPECT_EQ(pieces.front().triggers.at(0).at("condition"), "rss>16MiB");
  EXPECT_GT(pieces.front().triggers.at(0).at("value"), 16 << 20);
  const nlohmann::json& last = pieces.back().triggers;
  ASSERT_EQ(last.size(), 2U) << last;
  EXPECT_EQ(last[0].at("condition"), "span:frame>300ms");
  EXPECT_GT(last[0].at("value"), 390e6);
  EXPECT_EQ(last[1].at("exit_code"), 0);
}

TEST_F(Triggers, ASpanThatBeganBeforeTheKeptPastCountsFromTheFilesStart) {
  const std::string log = board().output_of(
      "flameagent record --keep 1s --trigger 'span:frame>1s' -o /tmp/pieces/p.flame -- "
      "incidents hang 0.2 0 2>&1");
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_EQ(pieces.size(), 1U) << log;
  EXPECT_GT(pieces[0].triggers.at(0).at("value"), 4e9) << pieces[0].triggers;
  const RunResult latency = flamehost({"latency", pieces[0].path, "--json"});
  EXPECT_TRUE(mentions(latency.err, "began before this file does"));
  const nlohmann::json span = nlohmann::json::parse(latency.out).at("spans").at(0);
  EXPECT_GT(span.at("max_us"), 0.9e6);
  EXPECT_LT(span.at("max_us"), 4e6);
}

TEST_F(Triggers, AMadeUpSensorFiresAndABoardWithoutOneRefuses) {
  const RunResult refused = board().run(fmt::format("{} --trigger 'temp>85' -d 1s 2>&1", kRecord));
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_TRUE(mentions(refused.out, "no temperature sensor"));

  const std::string zone = "/sys/class/thermal/thermal_zone0";
  board().output_of(
      fmt::format("mount -t tmpfs none /sys/class && mkdir -p {0} && echo made-up >{0}/type && "
                  "echo 60000 >{0}/temp",
                  zone));
  const RunResult result =
      board().run(fmt::format("{} --trigger 'temp>85' -- sh -c 'sleep 1; echo 91500 1<>{}/temp; "
                              "sleep 2.5' 2>&1; umount /sys/class",
                              kRecord, zone));
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_FALSE(pieces.empty()) << result;
  EXPECT_EQ(pieces[0].triggers.at(0).at("value"), 91.5);
  EXPECT_TRUE(mentions(result.out, "made-up at 91.5 C"));
}

TEST_F(Triggers, ACrashLeavesItsLastSeconds) {
  const std::string log = record_with("-- incidents crash 0.2 0");
  EXPECT_TRUE(mentions(log, "incidents was ended by signal 11 (SIGSEGV)"));
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_EQ(pieces.size(), 1U) << log;
  EXPECT_EQ(pieces[0].triggers.at(0).at("signal"), 11);
  EXPECT_GT(pieces[0].stacks.with("main;last_words").total(), 15U) << pieces[0].stacks;
}

TEST_F(Triggers, ANameIsAwaitedAndFollowedThroughRestartsAndSigusr2Saves) {
  const BoardJob agent(in_background("--name incidents"));
  wait_for_log("waits for one");
  board().run("incidents crash 0.1 0");
  wait_for_log("p-1.flame");
  board().run("incidents none 0.1 0");
  wait_for_log("p-2.flame");
  board().output_of("kill -USR2 " + agent.pid());
  wait_for_log("p-3.flame");
  const std::vector<Piece> pieces = fetch_pieces();
  ASSERT_EQ(pieces.size(), 3U);
  EXPECT_EQ(pieces[0].triggers.back().at("signal"), 11) << pieces[0].triggers;
  EXPECT_GT(pieces[0].stacks.with("main;start_up").total(), 30U) << pieces[0].stacks;
  EXPECT_EQ(pieces[1].triggers.back().at("exit_code"), 0) << pieces[1].triggers;
  EXPECT_GT(pieces[1].stacks.with("main;start_up").total(), 30U) << pieces[1].stacks;
  EXPECT_EQ(pieces[2].triggers.back().at("condition"), "SIGUSR2");
}

}  // namespace
}  // namespace flame::test
