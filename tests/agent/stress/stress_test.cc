// Real loads, on a made-up /sys.

#include "agent/stress/stress.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <bit>
#include <sstream>

#include "agent/bench/resources.h"
#include "agent/stress/work.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using End = wire::StressEnd;

TEST(StressWork, AnyWrongBitOfAProductIsCaught) {
  agent::stress::MatrixProduct matrices;
  for (int bit = 0; bit < 64; ++bit) {
    matrices.compute(bit);
    ASSERT_TRUE(matrices.is_right());
    double& value = matrices.product[bit % 32][bit * 7 % 32];
    value = std::bit_cast<double>(std::bit_cast<uint64_t>(value) ^ (uint64_t{1} << bit));
    EXPECT_FALSE(matrices.is_right()) << bit;
  }
}

TEST(StressWork, StaleAndMisplacedDataAreWrong) {
  std::vector<uint64_t> words(64);
  agent::stress::write_pattern(words, 7);
  EXPECT_FALSE(agent::stress::check_pattern(words, 7));
  EXPECT_TRUE(agent::stress::check_pattern(words, 8));
  std::swap(words[9], words[41]);
  EXPECT_EQ(agent::stress::check_pattern(words, 7).value().index, 9U);
}

class Stress : public ::testing::Test {
 protected:
  Stress() {
    request_.set_duration_ms(60'000);
    request_.add_cpus(cpu_);
    put("devices/system/cpu/online", std::to_string(cpu_));
  }

  void put(const std::string& path, const std::string& text) const {
    write_file(root_ / ("sys/" + path), text + "\n");
  }
  void zone(int number, const std::string& file, const std::string& text) const {
    put("class/thermal/thermal_zone" + std::to_string(number) + "/" + file, text);
  }
  void add_zone(int number, const std::string& name, int celsius, int critical_celsius) const {
    zone(number, "type", name);
    zone(number, "temp", std::to_string(celsius * 1000));
    zone(number, "trip_point_0_type", "passive");
    zone(number, "trip_point_0_temp", "45000");
    zone(number, "trip_point_1_type", "critical");
    zone(number, "trip_point_1_temp", std::to_string(critical_celsius * 1000));
  }

  // `act` is called at each record, on the watcher's thread.
  End run(
      const std::string& load, const std::function<void()>& act = [] {}) {
    if (!load.empty()) request_.add_loads(load);
    const auto keep = [&](const wire::StressRecord& record) {
      if (record.has_start()) start_ = record.start();
      if (record.has_reading()) readings_.push_back(record.reading());
      act();
    };
    return agent::stress::run_stress(request_, stop_, keep, root_.path()).end();
  }

  uint32_t cpu_ = agent::bench::allowed_cpus().back();
  TempDir root_;
  TempDir scratch_;
  wire::StartStress request_;
  std::atomic<bool> stop_ = false;
  wire::StressStart start_;
  std::vector<wire::StressReading> readings_;
};

TEST_F(Stress, EveryLoadDoesVerifiedWorkAndLeavesNothing) {
  request_.set_memory_bytes(1 << 20);
  request_.set_directory(scratch_.path());
  request_.set_write_limit_bytes(1 << 20);
  const End end = run("", [&] {
    // Reading goes on past the limit on writing.
    if (readings_.empty() || readings_.back().work_done(2) <= (2 << 20)) return;
    stop_ = std::ranges::count(readings_.back().work_done(), 0U) == 0;
  });
  EXPECT_EQ(end.reason(), End::REASON_STOPPED) << end.text();
  EXPECT_EQ(start_.loads_size(), 4);
  EXPECT_EQ(start_.limit_millicelsius(), 0);
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_F(Stress, ReportsThrottlingAndThenStopsBelowTheCriticalTrip) {
  const std::string claim =
      "devices/system/cpu/cpu" + std::to_string(cpu_) + "/cpufreq/scaling_cur_freq";
  add_zone(0, "soc", 50, 90);
  put(claim, "1800000");
  const End end = run("cpu", [&] {
    zone(0, "temp", readings_.empty() ? "84000" : "85500");
    put(claim, "600000");
    put("class/thermal/cooling_device0/max_state", "4");
    put("class/thermal/cooling_device0/cur_state", "3");
  });
  EXPECT_EQ(end.reason(), End::REASON_TOO_HOT);
  EXPECT_EQ(end.text(), "soc reached 85.5 °C, and its limit is 85 °C");
  EXPECT_EQ(start_.idle().clocks(0).cpufreq_khz(), 1'800'000U);
  ASSERT_GE(readings_.size(), 2U);
  EXPECT_EQ(readings_[0].conditions().clocks(0).cpufreq_khz(), 600'000U);
  EXPECT_GT(readings_[0].conditions().clocks(0).mhz(), 0);
  EXPECT_EQ(readings_[0].cooling(0).state(), 3U);
  EXPECT_EQ(readings_.back().conditions().temperatures(0).millicelsius(), 85'500);
}

TEST_F(Stress, AnImxRunsOnIntoThrottlingAndStopsBeforeItsCriticalTrip) {
  add_zone(0, "imx_thermal_zone", 60, 90);
  zone(0, "trip_point_0_temp", "85000");
  const End end = run("cpu", [&] { zone(0, "temp", readings_.empty() ? "86000" : "87600"); });
  EXPECT_EQ(readings_.at(0).conditions().temperatures(0).millicelsius(), 86'000);
  EXPECT_EQ(end.reason(), End::REASON_TOO_HOT);
  EXPECT_EQ(end.text(), "imx_thermal_zone reached 87.6 °C, and its limit is 87.5 °C");
}

TEST_F(Stress, TheLimitIsAboveThePassiveTripOnlyWhereTheCriticalOneLeavesRoom) {
  request_.set_duration_ms(1);
  const std::tuple<int, int, int> passive_critical_and_limit[] = {
      {95, 100, 97'500}, {115, 120, 117'500}, {100, 125, 105'000}, {75, 115, 95'000},
      {88, 90, 85'000},  {100, 90, 85'000},   {100, 0, 95'000},    {0, 100, 95'000}};
  for (const auto& [passive, critical, limit] : passive_critical_and_limit) {
    add_zone(0, "soc", 50, critical);
    zone(0, "trip_point_0_temp", std::to_string(passive * 1000));
    request_.clear_loads();
    run("cpu");
    EXPECT_EQ(start_.limit_millicelsius(), limit) << passive << " and " << critical;
  }
}

TEST_F(Stress, EachInputOfAnHwmonChipHasTheLimitOfItsOwnCrit) {
  const std::string chip = "class/hwmon/hwmon0/";
  put(chip + "name", "lm90");
  put(chip + "temp1_input", "40000");
  put(chip + "temp1_crit", "70000");
  put(chip + "temp2_input", "80000");
  put(chip + "temp2_crit", "110000");
  put(chip + "temp3_input", "30000");
  put(chip + "temp3_crit", "0");
  const End end = run("cpu", [&] { put(chip + "temp1_input", "66000"); });
  EXPECT_EQ(start_.limit_millicelsius(), 95'000);
  EXPECT_EQ(start_.idle().temperatures(1).sensor(), "lm90 #2");
  EXPECT_EQ(end.text(), "lm90 reached 66 °C, and its limit is 65 °C");
}

TEST_F(Stress, EachSensorHasItsOwnLimitAndNonsenseIsLeftOut) {
  add_zone(0, "soc", 70, 115);
  add_zone(1, "battery", 30, 60);
  add_zone(2, "unwired", 127, 0);
  const End end = run("cpu", [&] { zone(1, "temp", "56000"); });
  EXPECT_EQ(start_.limit_millicelsius(), 95'000);
  EXPECT_THAT(start_.notes(), Contains(HasSubstr("unwired reads 127 °C")));
  EXPECT_EQ(end.text(), "battery reached 56 °C, and its limit is 55 °C");
}

TEST_F(Stress, StopsWhenTheHottestSensorIsLostButNotForACoolerOne) {
  add_zone(0, "gpu", 40, 100);
  add_zone(1, "soc", 60, 100);
  add_zone(2, "case", 30, 100);
  const End end = run("cpu", [&] {
    fs::remove(root_ / "sys/class/thermal/thermal_zone0/temp");
    zone(1, "temp", "2147483647");
  });
  EXPECT_EQ(end.reason(), End::REASON_FAILED);
  EXPECT_THAT(end.text(), HasSubstr("soc stopped giving"));
  EXPECT_EQ(readings_.back().conditions().temperatures_size(), 1);
}

TEST_F(Stress, RefusesALimitThatItCannotKeepAndMemoryThatIsNotThere) {
  request_.set_limit_millicelsius(50'000);
  EXPECT_THAT(error_of([&] { run("cpu"); }), HasSubstr("no temperature sensor"));
  add_zone(0, "soc", 55, 100);
  EXPECT_THAT(error_of([&] { run("cpu"); }), HasSubstr("55 °C already"));
  request_.set_limit_millicelsius(0);
  request_.set_memory_bytes(uint64_t{1} << 50);
  EXPECT_THAT(error_of([&] { run("memory"); }), HasSubstr("--memory"));
  EXPECT_THAT(readings_, ::testing::IsEmpty());
}

TEST_F(Stress, ADamagedFileIsAWrongResultAtItsOffset) {
  request_.set_directory(scratch_.path());
  request_.set_write_limit_bytes(256 << 10);
  const End end = run("io", [&] {
    for (const fs::path& link : fs::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      if (!fs::is_regular_file(link, gone)) continue;
      if (!fs::read_symlink(link, gone).string().starts_with(scratch_.path().string())) continue;
      EXPECT_EQ(::pwrite(std::stoi(link.filename()), "damage", 6, 0x1000), 6);
    }
  });
  EXPECT_EQ(end.reason(), End::REASON_WRONG_RESULT);
  EXPECT_THAT(end.text(), HasSubstr("offset 0x1000 holds"));
}

// The load's memory is the only mapping that is kept from children.
uint64_t* load_memory() {
  std::istringstream maps(read_file("/proc/self/smaps"));
  uintptr_t start = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find('-') < line.find(' ')) start = std::stoull(line, nullptr, 16);
    if (line.starts_with("VmFlags:") && line.find(" dc") != std::string::npos) break;
  }
  return reinterpret_cast<uint64_t*>(start);
}

TEST_F(Stress, AFlippedBitOfMemoryIsAWrongResultAtItsAddress) {
  request_.set_memory_bytes(16 << 20);
  std::ostringstream address;
  const End end = run("memory", [&] {
    uint64_t* word = load_memory() + 100;
    *word ^= 4;
    address.str("");
    address << word;
  });
  EXPECT_EQ(end.reason(), End::REASON_WRONG_RESULT);
  EXPECT_THAT(end.text(), HasSubstr(address.str() + " holds"));
}

}  // namespace
}  // namespace flame::test
