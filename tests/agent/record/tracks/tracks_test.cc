// Every sensor here is made up: /sys and /proc are directories of plain files.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <future>

#include "agent/os/system.h"
#include "agent/record/tracks/kernel_counts.h"
#include "agent/record/tracks/sensor_pool.h"
#include "agent/record/tracks/target_memory.h"
#include "agent/record/tracks/track_recorder.h"
#include "common/wire/track_values.h"
#include "tests/agent/support/transcript.h"
#include "tests/support/files.h"

namespace flame::agent::tracks {
namespace {

using testing::Each;
using testing::ElementsAre;
using wire::Track;

constexpr uint64_t kSecond = base::kNsPerSecond;
constexpr uint64_t kLongEnoughNs = 30 * kSecond;
constexpr Value kGap;

class MadeUpBoard : public testing::Test, public output::RecordingSink {
 protected:
  MadeUpBoard() {
    write("sys/devices/system/cpu/online", "0-1");
    write("proc/meminfo", "MemTotal: 4096 kB\nMemFree: 1 kB\nMemAvailable:   1024 kB");
  }

  void write(const std::string& path, const std::string& line) {
    test::write_file(root / path, line + "\n");
  }
  void write_policy(int cpu, const std::string& related, const std::string& khz) {
    const std::string directory = "sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpufreq/";
    write(directory + "related_cpus", related);
    write(directory + "cpuinfo_max_freq", "1500000");
    write(directory + "scaling_max_freq", "1200000");
    write(directory + "scaling_cur_freq", khz);
  }
  void write_zone(int number, const std::string& name, const std::string& millicelsius) {
    const std::string zone = "sys/class/thermal/thermal_zone" + std::to_string(number);
    write(zone + "/type", name);
    if (!millicelsius.empty()) write(zone + "/temp", millicelsius);
  }
  void write_pages(uint32_t pid, int pages) {
    write("proc/" + std::to_string(pid) + "/statm", "9999 " + std::to_string(pages) + " 1 1 0 1 0");
  }
  static int64_t kib(int64_t pages) { return pages * static_cast<int64_t>(os::page_bytes() >> 10); }

  // Each as "KIND name limit=value".
  static std::vector<std::string> read_all(const std::vector<Sensor>& sensors) {
    std::vector<std::string> lines;
    for (const Sensor& sensor : sensors) {
      const Value value = sensor.read();
      lines.push_back(Track::Kind_Name(sensor.track.kind()).substr(5) + " " + sensor.track.name() +
                      " " + std::to_string(sensor.track.limit()) + "=" +
                      (value ? std::to_string(*value) : "gap"));
    }
    return lines;
  }

  void write_data_packet(std::string packet) override { bytes += packet; }

  std::vector<Value> recorded(Track::Kind kind, const std::string& name = "") {
    writer.flush();
    std::vector<Value> values;
    int track = 0;
    for (const wire::Record& record : test::Transcript(bytes).records) {
      for (int i = 0; i < record.tracks().tracks_size(); ++i) {
        const Track& one = record.tracks().tracks(i);
        if (one.kind() == kind && one.name() == name) track = i;
      }
      const wire::TrackReadings& readings = record.track_readings();
      wire::TrackValueCoder coder;
      for (int i = 0, count = readings.until_next_ms_size(); i < count; ++i) {
        values.push_back(coder.decode(readings.values().at(track * count + i)));
      }
    }
    return values;
  }

  test::TempDir root;
  std::string bytes = wire::preamble();
  output::RecordWriter writer{*this};
};

TEST_F(MadeUpBoard, EachSensorIsInItsTracksUnit) {
  for (const int cpu : {0, 1}) write_policy(cpu, "0 1", "600000");
  write_zone(0, "cpu-thermal", "-5060");
  write("sys/class/thermal/thermal_zone0/trip_point_0_type", "critical");
  write("sys/class/thermal/thermal_zone0/trip_point_0_temp", "70000");
  write("sys/class/thermal/thermal_zone0/trip_point_1_type", "passive");
  write("sys/class/thermal/thermal_zone0/trip_point_1_temp", "85000");
  write_zone(1, "unwired", "-273200");
  write("sys/class/thermal/cooling_device0/type", "cpufreq-cpu0");
  write("sys/class/thermal/cooling_device0/max_state", "4");
  write("sys/class/thermal/cooling_device0/cur_state", "2");
  write("sys/class/hwmon/hwmon0/name", "rpi_volt");
  write("sys/class/hwmon/hwmon0/in0_lcrit_alarm", "1");
  write("sys/class/hwmon/hwmon1/name", "ina226");
  write("sys/class/hwmon/hwmon1/in1_lcrit_alarm", "1");
  write("sys/class/hwmon/hwmon1/power1_input", "2500000");
  write("sys/class/power_supply/battery/voltage_now", "4000000");
  write("sys/class/power_supply/battery/current_now", "-300000");
  EXPECT_THAT(
      read_all(find_sensors(root.path())),
      ElementsAre("CLOCK  1500=600", "CLOCK_LIMIT  1500=1200", "UNDER_VOLTAGE rpi_volt 0=1",
                  "COOLING cpufreq-cpu0 4=2", "TEMPERATURE cpu-thermal 850=-51",
                  "TEMPERATURE unwired 0=gap", "POWER ina226 0=2500", "POWER battery 0=1200"));
}

TEST_F(MadeUpBoard, AChipsCountOfThrottlingBecomesAFlag) {
  const std::string count = "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count";
  write(count, "7");
  const std::vector<Sensor> sensors = find_sensors(root.path());
  EXPECT_EQ(sensors.at(0).read(), kGap);
  EXPECT_EQ(sensors[0].read(), 0);
  write(count, "9");
  EXPECT_EQ(sensors[0].read(), 1);
}

TEST_F(MadeUpBoard, NoDiskOrSleepingDeviceIsAsked) {
  int number = 0;
  for (const char* name : {"accelerator", "drivetemp", "nvme"}) {
    const std::string chip = "sys/class/hwmon/hwmon" + std::to_string(number++);
    write(chip + "/name", name);
    write(chip + "/temp1_input", "40000");
  }
  write("sys/class/hwmon/hwmon0/device/power/runtime_status", "suspended");
  const std::vector<Sensor> sensors = find_sensors(root.path());
  EXPECT_THAT(read_all(sensors), ElementsAre("TEMPERATURE accelerator 0=gap"));
  write("sys/class/hwmon/hwmon0/device/power/runtime_status", "active");
  EXPECT_THAT(read_all(sensors), ElementsAre("TEMPERATURE accelerator 0=400"));
}

TEST_F(MadeUpBoard, LoadAndPressureAreSharesOfTheTimeBetweenReadings) {
  write_policy(0, "0", "600000");
  write_policy(1, "1", "1400000");
  const auto write_counts = [&](const std::string& cpus, const std::string& stalled_us) {
    write("proc/stat", "cpu  1 1 1 1 1 1 1 1\n" + cpus + "\nintr 5");
    write("proc/pressure/memory", "some avg10=0.00 total=" + stalled_us + "\nfull total=1");
  };
  write_counts("cpu0 0 0 0 100 0 0 0 0\ncpu1 0 0 0 100 0 0 0 0", "1000");
  KernelCounts counts(root.path());
  const auto read_at = [&](uint64_t time_ns) {
    std::vector<Value> values;
    counts.read(time_ns, false, values);
    return values;
  };
  EXPECT_THAT(read_at(kSecond), ElementsAre(1024, kGap, kGap, kGap, kGap, kGap));
  write_counts("cpu0 0 0 0 230 20 0 0 0\ncpu1 0 0 0 100 0 10 30 0", "501000");
  EXPECT_THAT(read_at(3 * kSecond), ElementsAre(1024, 25, 25, 0, 100, 20));

  // Each CPU has a clock of its own, so the busy one's counts.
  const Sensor clock = find_sensors(root.path()).at(0);
  *clock.chosen_cpu = counts.busiest_of(clock.track.cpus());
  EXPECT_EQ(clock.read(), 1400);

  write_counts("cpu1 0 0 0 200 0 10 30 0", "501000");  // CPU 0 is offline.
  EXPECT_THAT(read_at(4 * kSecond), ElementsAre(1024, 0, kGap, kGap, 0, 0));
}

TEST_F(MadeUpBoard, TheTargetsMemoryFollowsItsProcesses) {
  TargetMemory memory(root.path());
  write_pages(10, 100);
  memory.add(10);
  EXPECT_EQ(memory.read_kib(), kib(100));
  write_pages(11, 100);  // A fork, which has yet to exec.
  memory.add(11);
  EXPECT_EQ(memory.read_kib(), kib(100));
  write_pages(11, 5);
  EXPECT_EQ(memory.read_kib(), kib(105));

  for (const char* main : {"proc/10/statm", "proc/10/task/10/statm", "proc/11/statm"}) {
    write(main, "0 0 0 0 0 0 0");
  }
  write("proc/10/task/12/statm", "9999 70 1 1 0 1 0");
  for (const uint32_t pid : {10, 11}) memory.on_exit(pid);
  EXPECT_EQ(memory.read_kib(), kib(70));
  write("proc/10/task/12/statm", "0 0 0 0 0 0 0");
  EXPECT_EQ(memory.read_kib(), kGap);
}

TEST_F(MadeUpBoard, AHundredProcessesTakeTurnsButForTheLargest) {
  TargetMemory memory(root.path());
  for (uint32_t pid = 1; pid <= 100; ++pid) {
    write_pages(pid, pid == 70 ? 5001 : 1);
    memory.add(pid);
  }
  EXPECT_EQ(memory.read_kib(), kib(5100));
  for (uint32_t pid = 1; pid <= 100; ++pid) write_pages(pid, pid == 70 ? 9002 : 2);
  EXPECT_EQ(memory.read_kib(), kib(9100 + 16));
  for (int reading = 0; reading < 13; ++reading) memory.read_kib();
  EXPECT_EQ(memory.read_kib(), kib(9200));
}

TEST_F(MadeUpBoard, ManySensorsTakeTurns) {
  for (int zone = 0; zone < 36; ++zone) write_zone(zone, "zone", "40000");
  SensorPool pool(find_sensors(root.path()));
  std::vector<int> answers(36);
  for (int round = 0; round < 3; ++round) {
    pool.begin_round(false);
    ASSERT_TRUE(pool.await_round(kLongEnoughNs));
    for (size_t i = 0; i < answers.size(); ++i) answers[i] += pool.value(i).has_value();
  }
  EXPECT_THAT(answers, Each(1));
  for (size_t i = 0; i < answers.size(); ++i) EXPECT_EQ(pool.latest_value(i), 400);
}

TEST(SensorPool, ASensorThatHangsHasGapsAndHoldsUpNoOther) {
  std::promise<void> release;
  const auto hangs_once = [calls = 0, released = release.get_future().share()]() mutable {
    if (++calls == 2) released.wait();
    return Value(calls);
  };
  SensorPool pool(
      {{{}, "slow", hangs_once}, {{}, "quick", [calls = 0]() mutable { return Value(++calls); }}});
  pool.begin_round(true);
  ASSERT_TRUE(pool.await_round(kLongEnoughNs));
  EXPECT_EQ(pool.value(0), 1);

  pool.begin_round(true);
  for (int i = 0; i < 3000 && !pool.value(1); ++i) pool.await_round(kSecond / 100);
  EXPECT_EQ(pool.value(1), 2);
  EXPECT_EQ(pool.value(0), kGap);

  pool.begin_round(true);
  ASSERT_TRUE(pool.await_round(kLongEnoughNs));
  EXPECT_EQ(pool.value(1), 3);
  EXPECT_EQ(pool.latest_value(0), kGap);

  release.set_value();
  for (int i = 0; i < 3000 && !pool.value(0); ++i) {
    ::usleep(10'000);
    pool.begin_round(true);
    pool.await_round(kLongEnoughNs);
  }
  EXPECT_EQ(pool.value(0), 3);  // Its late answer was dropped.
}

TEST_F(MadeUpBoard, ARecordingStartsAndEndsThoughASensorNeverAnswers) {
  write_zone(0, "hung", "");
  const std::string fifo = root / "sys/class/thermal/thermal_zone0/temp";
  ASSERT_EQ(::mkfifo(fifo.c_str(), 0600), 0);
  write_zone(1, "cpu-thermal", "61500");
  write_pages(10, 100);
  {
    TrackRecorder tracks(writer, true, root.path());
    EXPECT_TRUE(tracks.can_measure_temperature());
    EXPECT_THAT(tracks.temperatures(), ElementsAre(testing::FieldsAre("cpu-thermal", 61'500)));
    tracks.add_process(10);
    tracks.start();
    EXPECT_EQ(tracks.target_rss_bytes(), 100 * os::page_bytes());
    write_pages(10, 300);
    tracks.finish();
  }
  EXPECT_THAT(recorded(Track::KIND_TARGET_RSS), ElementsAre(kib(100), kib(300)));
  EXPECT_THAT(recorded(Track::KIND_TEMPERATURE, "hung"), ElementsAre(kGap, kGap));
  const base::UniqueFd release(::open(fifo.c_str(), O_WRONLY | O_NONBLOCK));
  EXPECT_TRUE(release) << "nothing was waiting for it";
}

TEST_F(MadeUpBoard, AnIdleBoardWritesSeldomAndLittle) {
  TrackRecorder tracks(writer, false, root.path());
  EXPECT_FALSE(tracks.can_measure_temperature());
  tracks.start();
  const uint64_t start_ns = os::now_ns();
  size_t writes = 0;
  for (uint64_t second = 1; second <= 100; ++second) {
    const size_t before = bytes.size();
    writer.set_time(start_ns + second * kSecond);
    tracks.tick(writer.time_ns());
    writer.flush();
    writes += bytes.size() > before;
  }
  EXPECT_EQ(writes, 11U);
  EXPECT_LT(bytes.size(), 1000U);
  tracks.write_held_readings();
  EXPECT_EQ(recorded(Track::KIND_AVAILABLE_MEMORY), std::vector<Value>(101, 1024));
  EXPECT_EQ(tracks.target_rss_bytes(), std::nullopt);
}

}  // namespace
}  // namespace flame::agent::tracks
