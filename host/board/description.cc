#include "host/board/description.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "host/board/cores.h"
#include "host/board/features.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::board {
namespace {

// A phone has four.
constexpr size_t kMaxKindsOfCore = 256;

// T-Head's kernels have two spellings of each field: "freq" and "cpu-freq".
std::string vendor_field(const CpuinfoEntry& entry, const std::string& key) {
  return entry[key].empty() ? entry["cpu" + key] : entry[key];
}

// Nothing unless the text is a positive number and one of the units.
std::optional<double> parse_quantity(
    std::string_view text, std::initializer_list<std::pair<std::string_view, double>> units) {
  constexpr double kLargest = 4e9;  // Any more would not fit the fields that these fill.
  const std::optional<double> value = support::parse_scaled(text, units);
  return value > 0 && value < kLargest ? value : std::nullopt;
}

std::optional<double> parse_bytes(std::string_view text) {
  return parse_quantity(
      text, {{"bytes", 1}, {"kb", 1 << 10}, {"kib", 1 << 10}, {"mb", 1 << 20}, {"mib", 1 << 20}});
}

// BogoMIPS is no clock: on most boards it is twice the timer's frequency.
std::optional<double> claimed_mhz(const CpuinfoEntry& entry) {
  if (!entry["cpumhz"].empty()) return parse_quantity(entry["cpumhz"], {{"", 1}});
  const auto khz = parse_quantity(vendor_field(entry, "freq"), {{"ghz", 1e6}, {"mhz", 1e3}});
  return khz ? std::optional(std::round(*khz) / 1e3) : std::nullopt;
}

std::vector<CacheDescription> claimed_caches(const CpuinfoEntry& entry) {
  std::vector<CacheDescription> caches;
  const auto add = [&](const std::string& key, uint32_t level, const char* type) {
    const auto size = parse_bytes(vendor_field(entry, key));
    if (!size) return;
    caches.push_back({.level = level, .type = type, .size_bytes = *size, .source = "cpuinfo"});
    caches.back().line_bytes = parse_bytes(vendor_field(entry, "cacheline"));
  };
  add("dcache", 1, "data");
  add("icache", 1, "instruction");
  add("l2cache", 2, "unified");
  return caches;
}

}  // namespace

ClusterDescription describe_entry(const CpuinfoEntry& entry, size_t cpu_count) {
  CoreIdentity core = identify_core(entry, cpu_count);
  ClusterDescription cluster{.core = std::move(core.name),
                             .caches = claimed_caches(entry),
                             .cpuinfo_mhz = claimed_mhz(entry),
                             .identifiers = std::move(core.identifiers),
                             .core_doubt = std::move(core.doubt),
                             .mmu = entry["mmu"]};
  const std::string tlb = vendor_field(entry, "tlb");  // "1024 4-ways"
  cluster.tlb_entries = parse_quantity(tlb.substr(0, tlb.find(' ')), {{"", 1}});
  if (cluster.tlb_entries) cluster.tlb_source = "cpuinfo";
  describe_instruction_set(entry, cluster);
  return cluster;
}

BoardDescription describe_platform(const Cpuinfo& cpuinfo) {
  BoardDescription board{.model = cpuinfo.model};
  if (cpuinfo.processors.empty()) return board;
  const CpuinfoEntry& first = cpuinfo.processors.front();
  board.arch = architecture_of(first);
  const bool is_qemu_max = first.number("cpuimplementer") == 0 && first.number("cpupart") == 0x51;
  if (is_qemu_max || first["uarch"] == "qemu" ||
      support::ascii_lower(first["modelname"]).starts_with("qemu tcg")) {
    board.emulator = "the CPU model is QEMU's own";
  } else if (first.lists("flags", "hypervisor")) {
    board.hypervisor = "the CPU has the hypervisor flag";
  }
  return board;
}

std::optional<BoardDescription> describe_cpuinfo(std::string_view text, const std::string& source) {
  const Cpuinfo cpuinfo = parse_cpuinfo(text, source);
  if (cpuinfo.processors.empty()) return std::nullopt;
  BoardDescription board = describe_platform(cpuinfo);
  for (const CpuinfoEntry& entry : cpuinfo.processors) {
    const ClusterDescription own = describe_entry(entry, cpuinfo.processors.size());
    board.cpus.push_back({entry.id, own.core, own.isa, own.cpuinfo_mhz});
    auto cluster = std::ranges::find_if(board.clusters, [&](const ClusterDescription& other) {
      return other.core == own.core && other.identifiers == own.identifiers && other.isa == own.isa;
    });
    if (cluster == board.clusters.end()) cluster = board.clusters.insert(cluster, own);
    if (board.clusters.size() > kMaxKindsOfCore) {
      throw base::Error(fmt::format(
          "{} has a cpuinfo with over {} kinds of core; keep one board's dump in a file", source,
          kMaxKindsOfCore));
    }
    cluster->cpus.push_back(entry.id);
    // A PC prints each CPU's clock of the moment, which is low for an idle one.
    cluster->cpuinfo_mhz = std::max(cluster->cpuinfo_mhz, own.cpuinfo_mhz);
  }
  return board;
}

std::string summarize_cores(const BoardDescription& board) {
  std::vector<std::pair<std::string, size_t>> counts;
  for (const CpuDescription& cpu : board.cpus) {
    auto found = std::ranges::find(counts, cpu.core, &std::pair<std::string, size_t>::first);
    if (found == counts.end()) found = counts.emplace(found, cpu.core, 0);
    ++found->second;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [core, count] : counts) {
    parts.push_back(core.empty() ? fmt::format("{} CPU{}", count, count == 1 ? "" : "s")
                                 : fmt::format("{} x {}", count, core));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace flame::host::board
