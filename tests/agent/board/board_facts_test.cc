#include <gtest/gtest.h>

#include "agent/board/facts.h"
#include "agent/perf/survey.h"
#include "tests/support/files.h"

namespace flame::agent::board {
namespace {

using Clusters = std::vector<std::vector<uint32_t>>;
using Sampling = wire::SamplingFacts;

class BoardFacts : public testing::Test {
 protected:
  void write(const std::string& path, std::string_view bytes) {
    test::write_file(root / path, bytes);
  }
  void write_cpu(int cpu, const std::string& name, std::string_view bytes) {
    write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/" + name, bytes);
  }
  void make_policies(int cpus, int cpus_a_policy) {
    write("sys/devices/system/cpu/online", "0-" + std::to_string(cpus - 1) + "\n");
    for (int cpu = 0; cpu < cpus; ++cpu) {
      std::string related;
      for (int i = 0; i < cpus_a_policy; ++i) {
        related += std::to_string(cpu - cpu % cpus_a_policy + i) + " ";
      }
      write_cpu(cpu, "cpufreq/related_cpus", related);
    }
  }
  wire::BoardFacts facts() const { return read_board_facts(root.path()); }
  Clusters clusters() const {
    Clusters all;
    const wire::BoardFacts read = facts();
    for (const auto& one : read.clusters()) all.emplace_back(one.cpus().begin(), one.cpus().end());
    return all;
  }

  test::TempDir root;
};

TEST_F(BoardFacts, HaveAClusterEvenWithoutProcOrSys) {
  EXPECT_EQ(clusters().size(), 1U);
  EXPECT_EQ(current_khz(0, root.path()), 0U);
}

TEST_F(BoardFacts, GroupOnlineCpusByKindAndLeaveOutTheSerialNumber) {
  write("sys/devices/system/cpu/online", "0,2-3\n");
  write("proc/cpuinfo",
        "processor : 0\nCPU part : 0xd03\nprocessor : 2\nCPU part : 0xd08\n"
        "processor : 3\nCPU part : 0xd03\nSerial : 1234\n");
  EXPECT_EQ(clusters(), (Clusters{{0, 3}, {2}}));
  EXPECT_EQ(facts().cpuinfo().find("1234"), std::string::npos);
}

TEST_F(BoardFacts, SplitByClockUnlessThatGivesManyAlike) {
  make_policies(4, 2);
  EXPECT_EQ(clusters(), (Clusters{{0, 1}, {2, 3}}));
  make_policies(4, 1);
  EXPECT_EQ(clusters().size(), 1U);
  make_policies(64, 4);
  EXPECT_EQ(clusters().size(), 1U);
  write_cpu(63, "cpufreq/cpuinfo_max_freq", "2000000\n");
  EXPECT_EQ(clusters().at(1), std::vector<uint32_t>{63});
}

TEST_F(BoardFacts, HoldCachesClocksMemoryAndTheDeviceTree) {
  make_policies(2, 2);
  write("proc/meminfo", "MemTotal:    2048 kB\nMemAvailable:   1024 kB\n");
  write("proc/device-tree/compatible", {"a,board\0a,chip\0", 15});
  write_cpu(0, "cache/index2/size", "512K\n");
  write_cpu(0, "cache/index2/shared_cpu_list", "0-1\n");
  write_cpu(0, "cpufreq/scaling_cur_freq", "600000\n");
  write_cpu(0, "of_node/clock-frequency", {"\x3b\x9a\xca\x00", 4});
  write_cpu(0, "of_node/d-tlb-size", {"\0\0\0\x28", 4});
  const wire::BoardFacts read = facts();
  EXPECT_EQ(read.available_memory_bytes(), 1U << 20);
  EXPECT_EQ(read.compatible().at(1), "a,chip");
  const wire::ClusterFacts& cluster = read.clusters(0);
  EXPECT_EQ(cluster.caches().at(0).size_bytes(), 512U << 10);
  EXPECT_EQ(cluster.caches().at(0).shared_cpus_size(), 2);
  EXPECT_EQ(cluster.current_khz(), 600'000U);
  EXPECT_EQ(cluster.device_tree_hz(), 1'000'000'000U);
  EXPECT_EQ(cluster.data_tlb_entries(), 40U);
}

TEST_F(BoardFacts, ListEachSensorThatAnswersOnce) {
  write("sys/class/thermal/thermal_zone0/type", "cpu-thermal\n");
  write("sys/class/thermal/thermal_zone0/temp", "-5000\n");
  write("sys/class/thermal/thermal_zone1/type", "unreadable\n");
  write("sys/class/hwmon/hwmon0/name", "cpu_thermal\n");
  write("sys/class/hwmon/hwmon0/temp1_input", "-5000\n");
  write("sys/class/hwmon/hwmon1/name", "pmic\n");
  write("sys/class/hwmon/hwmon1/temp2_label", "die\n");
  write("sys/class/hwmon/hwmon1/temp2_input", "41500\n");
  std::string all;
  for (const wire::Temperature& reading : read_temperatures(root.path())) {
    all += reading.sensor() + "=" + std::to_string(reading.millicelsius()) + ";";
  }
  EXPECT_EQ(all, "cpu-thermal=-5000;pmic die=41500;");
}

// An ordinary user's view of a board whose cycles sample on CPU 0, only count on 1, are silent on 2
// and are absent on 3.
class SamplingSurvey : public testing::Test, public perf::PerfKernel {
 protected:
  int try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu) override {
    if (paranoid > (tid == perf::kEveryThread ? 0 : attr.exclude_kernel ? 2 : 1)) return EACCES;
    if (attr.type == PERF_TYPE_SOFTWARE) return 0;
    return cpu == 3 ? ENOENT : cpu == 1 && attr.sample_period != 0 ? EOPNOTSUPP : 0;
  }
  bool is_silent(const perf_event_attr&, uint32_t cpu) override { return cpu == 2; }
  std::optional<int64_t> setting(const std::string& name) override {
    return name == "perf_event_paranoid" ? paranoid : 5000;
  }
  Sampling survey() {
    wire::BoardFacts board;
    for (uint32_t cpu = 0; cpu < 4; ++cpu) board.add_clusters()->add_cpus(cpu);
    return perf::survey_sampling(board, *this);
  }

  int paranoid = 0;
};

TEST_F(SamplingSurvey, TriesCyclesOnEachCluster) {
  const Sampling facts = survey();
  EXPECT_EQ(std::vector(facts.cycles().begin(), facts.cycles().end()),
            (std::vector<int>{Sampling::EVENT_SAMPLES, Sampling::EVENT_COUNTS_ONLY,
                              Sampling::EVENT_SILENT, Sampling::EVENT_ABSENT}));
  EXPECT_TRUE(facts.kernel_stacks() && facts.whole_system() && facts.user_stack_copies());
}

TEST_F(SamplingSurvey, FindsWhatTheParanoidSettingForbids) {
  paranoid = 2;
  EXPECT_EQ(survey().cpu_clock(), Sampling::EVENT_SAMPLES);
  EXPECT_FALSE(survey().kernel_stacks() || survey().whole_system());
  paranoid = 3;
  EXPECT_NE(survey().refusal().find("perf_event_paranoid is 3"), std::string::npos);
}

}  // namespace
}  // namespace flame::agent::board
