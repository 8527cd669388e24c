// The board's tracks. No emulated board has a sensor or a clock that changes, so those are made up,
// as files in a tmpfs over /sys. The load and the memory are the kernel's own.

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr char kMadeUpCpu[] = "/sys/devices/system/cpu/cpu0";

class BoardTracks : public EmulatedBoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "one board is enough";
    board().output_of(
        std::string("mount -t tmpfs none /sys/class && mount -t tmpfs none ") + kMadeUpCpu +
        " && cd " + kMadeUpCpu +
        " && mkdir cpufreq && echo 1500000 | tee cpufreq/cpuinfo_max_freq cpufreq/scaling_cur_freq"
        " && mkdir -p /sys/class/thermal && cd /sys/class/thermal && mkdir thermal_zone0 "
        "thermal_zone1"
        " && echo hung >thermal_zone0/type && mkfifo thermal_zone0/temp"
        " && echo cpu-thermal >thermal_zone1/type && echo 50000 >thermal_zone1/temp");
    is_mounted_ = true;
  }

  void TearDown() override {
    if (is_mounted_) {
      board().run(std::string(": <>/sys/class/thermal/thermal_zone0/temp; umount -l /sys/class ") +
                  kMadeUpCpu);
    }
    EmulatedBoardTest::TearDown();
  }

 private:
  bool is_mounted_ = false;
};

TEST_F(BoardTracks, ExplainAFallOfTheClockThoughASensorHangs) {
  const std::string heat_up = std::string("sleep 3.5; echo 600000 >") + kMadeUpCpu +
                              "/cpufreq/scaling_cur_freq; "
                              "echo 88000 >/sys/class/thermal/thermal_zone1/temp";
  const Profiled profiled =
      record_by_default({"-d", "8s", "--", "sh", "-c",
                         "wander & dd if=/dev/zero bs=16M | sleep 60 & " + heat_up + "; wait"});
  EXPECT_TRUE(mentions(profiled.messages, "CPU 0 fell from 1,500 MHz to as low as 600 MHz"));
  EXPECT_TRUE(mentions(profiled.messages, "heat, as cpu-thermal reached 88.0 °C."));
  EXPECT_GT(profiled.stacks.total(), 600U);

  const nlohmann::json report =
      nlohmann::json::parse(flamehost({"report", last_recording_path(), "--json"}).out)
          .at("board_tracks");
  EXPECT_NEAR(report.at("readings").get<int>(), 9, 1) << report;
  std::map<std::string, nlohmann::json> tracks;
  for (const nlohmann::json& track : report.at("tracks")) {
    EXPECT_NE(track.at("name"), "hung");
    tracks[track.at("kind")] = track;
  }
  EXPECT_GE(tracks.at("cpu-load").at("mean"), 95) << report;
  EXPECT_NEAR(tracks.at("available-memory").at("limit").get<double>(), 448, 64) << report;
  EXPECT_NEAR(tracks.at("target-rss").at("max").get<double>(), 17, 2)
      << report;  // dd holds 16 MiB.
}

}  // namespace
}  // namespace flame::test
