#include <algorithm>

#include "common/arch/arch.h"
#include "common/base/error.h"
#include "host/board/cpuinfo.h"
#include "host/board/description.h"
#include "host/support/host_name.h"
#include "host/support/text.h"
#include "proto/recording.pb.h"

namespace flame::host::board {
namespace {

// Each CPU's description repeats the names of its core, so both are bounded. Linux runs on 8,192
// CPUs at most.
constexpr size_t kMaxParts = 8192;
constexpr int kMaxClusters = 1024;
constexpr size_t kMaxCoreNameBytes = 8192;

void check_part_counts(const wire::BoardFacts& facts) {
  size_t cpus = 0;
  size_t caches = 0;
  for (const wire::ClusterFacts& cluster : facts.clusters()) {
    cpus += cluster.cpus_size();
    caches += cluster.caches_size();
  }
  const size_t others = facts.temperatures_size() + facts.compatible_size();
  if (facts.clusters_size() > kMaxClusters || std::max({cpus, caches, others}) > kMaxParts) {
    throw base::Error(
        "the board's description exceeds the limit of 1,024 clusters, or of 8,192 CPUs, caches or "
        "sensors");
  }
}

template <typename Number>
std::optional<Number> unless_zero(Number value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

std::optional<double> mhz_of_khz(uint64_t khz) {
  return unless_zero(static_cast<double>(khz) / 1e3);
}

EventState event_state(int state) {
  switch (state) {
    case wire::SamplingFacts::EVENT_SAMPLES:
      return {"samples", "yes"};
    case wire::SamplingFacts::EVENT_COUNTS_ONLY:
      return {"counts only", "no: the counter counts, but cannot sample"};
    case wire::SamplingFacts::EVENT_SILENT:
      return {"silent", "no: it opens, but never delivers a sample"};
    case wire::SamplingFacts::EVENT_ABSENT:
      return {"absent", "no: the kernel offers no such counter"};
    case wire::SamplingFacts::EVENT_IN_USE:
      return {"in use", "not tried: another program is using the counter; ask again later"};
    default:
      return {};
  }
}

SamplingDescription describe_sampling(const wire::SamplingFacts& facts) {
  SamplingDescription sampling{.cpu_clock = event_state(facts.cpu_clock()),
                               .kernel_stacks = facts.kernel_stacks(),
                               .user_stack_copies = facts.user_stack_copies(),
                               .whole_system = facts.whole_system(),
                               .refusal = support::valid_utf8(facts.refusal())};
  if (facts.has_perf_event_paranoid()) sampling.perf_event_paranoid = facts.perf_event_paranoid();
  return sampling;
}

// A cpuinfo that makes no sense must not cost the user a recording; the cores stay unknown.
Cpuinfo read_cpuinfo(const wire::BoardFacts& facts) {
  try {
    return parse_cpuinfo(facts.cpuinfo(), "the board");
  } catch (const base::Error&) {
    return {};
  }
}

CpuinfoEntry entry_of(const Cpuinfo& cpuinfo, uint32_t cpu) {
  const auto found = std::ranges::lower_bound(cpuinfo.processors, cpu, {}, &CpuinfoEntry::id);
  return found != cpuinfo.processors.end() && found->id == cpu ? *found : CpuinfoEntry{};
}

// Sysfs outranks cpuinfo, but may list a cache and know nothing of it.
void add_cache(const wire::CacheFacts& facts, std::vector<CacheDescription>& caches) {
  CacheDescription cache{.level = facts.level(),
                         .type = support::ascii_lower(support::valid_utf8(facts.type())),
                         .size_bytes = unless_zero(facts.size_bytes()),
                         .line_bytes = unless_zero(facts.line_bytes()),
                         .ways = unless_zero(facts.ways()),
                         .shared_cpus = {facts.shared_cpus().begin(), facts.shared_cpus().end()},
                         .source = "sysfs"};
  const auto claimed = std::ranges::find_if(caches, [&](const CacheDescription& other) {
    return other.level == cache.level && other.type == cache.type;
  });
  if (claimed == caches.end()) {
    caches.push_back(std::move(cache));
  } else if (cache.size_bytes) {
    *claimed = std::move(cache);
  }
}

ClusterDescription describe_cluster(const wire::ClusterFacts& facts, const Cpuinfo& cpuinfo) {
  CpuinfoEntry entry = facts.cpus().empty() ? CpuinfoEntry{} : entry_of(cpuinfo, facts.cpus(0));
  // The kernel's uarch is this name, where it prints one.
  if (!facts.compatible().empty() && facts.compatible(0) != "riscv") {
    entry.fields.emplace("uarch", support::valid_utf8(facts.compatible(0)));
  }
  ClusterDescription cluster = describe_entry(entry, cpuinfo.processors.size());
  if (cluster.core.size() + cluster.isa.size() > kMaxCoreNameBytes) {
    throw base::Error("a core's name and ISA exceed the limit of 8,192 bytes");
  }
  cluster.cpus = {facts.cpus().begin(), facts.cpus().end()};
  for (const wire::CacheFacts& cache : facts.caches()) add_cache(cache, cluster.caches);
  std::ranges::stable_sort(cluster.caches, {}, &CacheDescription::level);
  cluster.cpufreq_min_mhz = mhz_of_khz(facts.min_khz());
  cluster.cpufreq_max_mhz = mhz_of_khz(facts.max_khz());
  cluster.cpufreq_current_mhz = mhz_of_khz(facts.current_khz());
  cluster.device_tree_mhz = mhz_of_khz(facts.device_tree_hz() / 1000);
  cluster.governor = support::valid_utf8(facts.governor());
  if (facts.data_tlb_entries() != 0) {
    cluster.tlb_entries = facts.data_tlb_entries();
    cluster.tlb_source = "device tree";
  }
  cluster.instruction_tlb_entries = unless_zero(facts.instruction_tlb_entries());
  return cluster;
}

void add_cpus(const ClusterDescription& cluster, std::vector<CpuDescription>& cpus) {
  std::optional<double> mhz;
  for (const auto& claim : {cluster.cpufreq_current_mhz, cluster.cpufreq_max_mhz,
                            cluster.cpuinfo_mhz, cluster.device_tree_mhz}) {
    if (!mhz) mhz = claim;
  }
  for (const uint32_t id : cluster.cpus) cpus.push_back({id, cluster.core, cluster.isa, mhz});
}

void find_virtual_machine(const wire::BoardFacts& facts, BoardDescription& board) {
  if (!facts.hypervisor().empty()) {
    board.hypervisor = "the kernel runs on " + support::valid_utf8(facts.hypervisor());
  }
  if (!board.emulator.empty() || !board.hypervisor.empty()) return;
  // On Arm and RISC-V, QEMU's machine looks the same whether its cores are emulated or KVM's.
  for (const std::string& name : board.compatible) {
    if (name == "riscv-virtio" || name == "linux,dummy-virt") {
      board.emulator = "the device tree is that of QEMU's virt machine";
    }
  }
  if (facts.system_vendor() == "QEMU") board.emulator = "the firmware names QEMU as its maker";
}

}  // namespace

BoardDescription describe_board(const wire::Board& board) {
  const wire::BoardFacts& facts = board.facts();
  check_part_counts(facts);
  Cpuinfo cpuinfo = read_cpuinfo(facts);
  BoardDescription result = describe_platform(cpuinfo);
  if (board.arch() > wire::ARCH_UNKNOWN && wire::Arch_IsValid(board.arch())) {
    const std::string arch(arch::arch_name(static_cast<arch::Arch>(board.arch())));
    const bool is_compat = result.arch == arch::arch_name(arch::wider_arch(arch::arch_named(arch)));
    if (!result.arch.empty() && result.arch != arch && !is_compat) {
      result.emulator = "the agent is " + arch + " code, and the CPU is " + result.arch;
      cpuinfo = {};
    }
    result.arch = arch;
  }
  result.hostname = support::valid_utf8(support::given_host_name(board.hostname()));
  if (!board.model().empty()) result.model = support::valid_utf8(board.model());
  result.kernel_release = support::valid_utf8(board.kernel_release());
  result.memory_bytes = unless_zero(facts.memory_bytes());
  result.available_memory_bytes = unless_zero(facts.available_memory_bytes());
  result.page_bytes = unless_zero(facts.page_bytes());
  for (const std::string& name : facts.compatible())
    result.compatible.push_back(support::valid_utf8(name));
  find_virtual_machine(facts, result);

  for (int i = 0; i < facts.clusters_size(); ++i) {
    ClusterDescription& cluster =
        result.clusters.emplace_back(describe_cluster(facts.clusters(i), cpuinfo));
    if (i < facts.sampling().cycles_size())
      cluster.cycles = event_state(facts.sampling().cycles(i));
    add_cpus(cluster, result.cpus);
  }
  std::ranges::sort(result.cpus, {}, &CpuDescription::id);
  for (const wire::Temperature& reading : facts.temperatures()) {
    result.temperatures.push_back(
        {support::valid_utf8(reading.sensor()), reading.millicelsius() / 1e3});
  }
  if (facts.has_sampling()) result.sampling = describe_sampling(facts.sampling());
  return result;
}

}  // namespace flame::host::board
