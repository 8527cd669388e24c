#include "agent/board/facts.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "agent/board/sensors.h"
#include "agent/os/system.h"
#include "common/arch/arch.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"
#include "common/wire/shareable.h"

namespace flame::agent::board {
namespace {

// Beyond this many, clusters that differ only in their cpufreq policy are described as one.
constexpr size_t kMostPolicyClusters = 4;

using CpuGroups = std::vector<std::vector<uint32_t>>;

// A device-tree number: one or two big-endian cells.
uint64_t read_cells(const std::string& path) {
  const std::string bytes = os::read_small_file(path);
  if (bytes.size() != 4 && bytes.size() != 8) return 0;
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

void read_strings(const std::string& path, google::protobuf::RepeatedPtrField<std::string>& out) {
  const std::string bytes = os::read_small_file(path);
  for (const std::string_view text : base::split(bytes, {"\0", 1})) out.Add(std::string(text));
}

// "32K", or "16318412 kB".
uint64_t kib_to_bytes(std::string_view text) {
  return base::parse_number<uint64_t>(text.substr(0, text.find_first_of("K "))).value_or(0) * 1024;
}

// Results are meant to be shared.
std::string read_cpuinfo(const std::string& root) {
  std::string text;
  os::for_each_line(root + "/proc/cpuinfo", [&](std::string_view line) { (text += line) += '\n'; });
  return wire::cpuinfo_without_identifiers(text);
}

// For each CPU, text that differs between kinds of core.
std::map<uint32_t, std::string> core_kinds(std::string_view cpuinfo) {
  constexpr std::array<std::string_view, 5> kKeys = {"CPU implementer", "CPU part", "uarch",
                                                     "mvendorid", "marchid"};
  std::map<uint32_t, std::string> kinds;
  uint32_t cpu = 0;
  for_each_field(cpuinfo, [&](std::string_view key, std::string_view value) {
    if (key == "processor") cpu = base::parse_number<uint32_t>(value).value_or(cpu);
    if (std::ranges::count(kKeys, key) != 0) (kinds[cpu] += value) += '/';
  });
  return kinds;
}

CpuGroups group_by(const std::vector<uint32_t>& cpus,
                   const std::function<std::string(uint32_t)>& key_of) {
  std::map<std::string, size_t> index;
  CpuGroups groups;
  for (const uint32_t cpu : cpus) {
    const auto [place, is_new] = index.try_emplace(key_of(cpu), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(cpu);
  }
  return groups;
}

CpuGroups find_clusters(const std::string& root, std::string_view cpuinfo) {
  const std::vector<uint32_t> cpus = online_cpus(root);
  std::map<uint32_t, std::string> kinds = core_kinds(cpuinfo);
  for (const uint32_t cpu : cpus) {
    const std::string directory = cpu_directory(root, cpu);
    kinds[cpu] += os::read_first_line(directory + "/cpu_capacity") + '/' +
                  os::read_first_line(directory + "/cpufreq/cpuinfo_max_freq") + '/';
  }
  CpuGroups by_policy = group_by(cpus, [&](uint32_t cpu) {
    const std::string related =
        os::read_first_line(cpu_directory(root, cpu) + "/cpufreq/related_cpus");
    // PCs have a policy for each CPU, which says nothing about clusters.
    return kinds[cpu] + (base::split(related, " ").size() > 1 ? related : "");
  });
  if (by_policy.size() <= kMostPolicyClusters) return by_policy;
  return group_by(cpus, [&](uint32_t cpu) { return kinds[cpu]; });
}

wire::CacheFacts read_cache(const std::string& directory) {
  wire::CacheFacts cache;
  cache.set_level(os::read_number(directory + "/level").value_or(0));
  cache.set_type(os::read_first_line(directory + "/type"));
  cache.set_size_bytes(kib_to_bytes(os::read_first_line(directory + "/size")));
  cache.set_line_bytes(os::read_number(directory + "/coherency_line_size").value_or(0));
  cache.set_ways(os::read_number(directory + "/ways_of_associativity").value_or(0));
  if (const std::string list = os::read_first_line(directory + "/shared_cpu_list"); !list.empty()) {
    for (const uint32_t cpu : options::parse_cpu_list(list)) cache.add_shared_cpus(cpu);
  }
  return cache;
}

wire::ClusterFacts read_cluster(const std::string& root, const std::vector<uint32_t>& cpus) {
  const std::string directory = cpu_directory(root, cpus.front());
  wire::ClusterFacts cluster;
  cluster.mutable_cpus()->Assign(cpus.begin(), cpus.end());
  for (const std::string& index : numbered_entries(directory + "/cache", "index")) {
    *cluster.add_caches() = read_cache(index);
  }
  cluster.set_min_khz(os::read_number(directory + "/cpufreq/cpuinfo_min_freq").value_or(0));
  cluster.set_max_khz(os::read_number(directory + "/cpufreq/cpuinfo_max_freq").value_or(0));
  cluster.set_governor(os::read_first_line(directory + "/cpufreq/scaling_governor"));

  const std::string node = directory + "/of_node/";
  read_strings(node + "compatible", *cluster.mutable_compatible());
  cluster.set_device_tree_hz(read_cells(node + "clock-frequency"));
  const uint64_t data_entries = read_cells(node + "d-tlb-size");
  cluster.set_data_tlb_entries(data_entries != 0 ? data_entries : read_cells(node + "tlb-size"));
  cluster.set_instruction_tlb_entries(read_cells(node + "i-tlb-size"));
  return cluster;
}

}  // namespace

void for_each_field(std::string_view text, const OnField& visit) {
  for (const std::string_view line : base::split(text, "\n")) {
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos) {
      visit(base::trimmed(line.substr(0, colon)), base::trimmed(line.substr(colon + 1)));
    }
  }
}

wire::Board describe_board() {
  utsname names{};
  ::uname(&names);
  std::string model = os::read_first_line("/proc/device-tree/model");
  if (model.empty()) model = os::read_first_line("/sys/class/dmi/id/product_name");

  wire::Board board;
  board.set_arch(static_cast<wire::Arch>(arch::kNativeArch));
  board.set_hostname(names.nodename);
  board.set_kernel_release(names.release);
  board.set_model(model);
  board.set_online_cpus(online_cpus().size());
  return board;
}

std::vector<uint32_t> online_cpus(const std::string& root) {
  const std::string list = os::read_first_line(root + "/sys/devices/system/cpu/online");
  if (!list.empty()) return options::parse_cpu_list(list);
  // A minimal root file system may not mount sysfs.
  std::vector<uint32_t> cpus(::get_nprocs());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

uint64_t memory_bytes() {
  struct sysinfo info {};
  ::sysinfo(&info);
  return uint64_t{info.totalram} * info.mem_unit;
}

wire::BoardFacts read_facts_without_sensors(const std::string& root) {
  wire::BoardFacts facts;
  facts.set_cpuinfo(read_cpuinfo(root));
  facts.set_memory_bytes(memory_bytes());
  for_each_field(os::read_small_file(root + "/proc/meminfo"), [&](auto key, auto value) {
    if (key == "MemTotal") facts.set_memory_bytes(kib_to_bytes(value));
    if (key == "MemAvailable") facts.set_available_memory_bytes(kib_to_bytes(value));
  });
  facts.set_page_bytes(os::page_bytes());
  for (const std::vector<uint32_t>& cpus : find_clusters(root, facts.cpuinfo())) {
    *facts.add_clusters() = read_cluster(root, cpus);
  }
  read_strings(root + "/proc/device-tree/compatible", *facts.mutable_compatible());
  facts.set_system_vendor(os::read_first_line(root + "/sys/class/dmi/id/sys_vendor"));
  facts.set_hypervisor(os::read_first_line(root + "/sys/hypervisor/type"));
  if (facts.hypervisor().empty()) {
    facts.set_hypervisor(os::read_first_line(root + "/proc/device-tree/hypervisor/compatible"));
  }
  return facts;
}

wire::BoardFacts read_board_facts(const std::string& root) {
  wire::BoardFacts facts = read_facts_without_sensors(root);
  for (wire::ClusterFacts& cluster : *facts.mutable_clusters()) {
    cluster.set_current_khz(current_khz(cluster.cpus(0), root));
  }
  for (wire::Temperature& reading : read_temperatures(root)) {
    *facts.add_temperatures() = std::move(reading);
  }
  return facts;
}

std::vector<wire::Temperature> read_temperatures(const std::string& root) {
  std::vector<wire::Temperature> all;
  for (const SensorFile& sensor : find_temperature_sensors(root)) {
    const auto millicelsius = os::read_number<int32_t>(sensor.path);
    // Drivers give absolute zero or below for a sensor that is not there.
    if (!millicelsius || *millicelsius <= -273'000) continue;
    all.emplace_back().set_sensor(sensor.name);
    all.back().set_millicelsius(*millicelsius);
  }
  return all;
}

uint64_t current_khz(uint32_t cpu, const std::string& root) {
  for (const char* file : kClockFiles) {
    const uint64_t khz = os::read_number(cpu_directory(root, cpu) + file).value_or(0);
    if (khz != 0) return khz;
  }
  return 0;
}

}  // namespace flame::agent::board
