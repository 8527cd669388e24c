#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::wire {
class Board;
}

namespace flame::host::board {

struct Cpuinfo;
struct CpuinfoEntry;

// What a board is, as far as it says. Unknown is empty or absent, never a guess. The text is valid
// UTF-8, and untrusted.

struct CpuDescription {
  uint32_t id = 0;
  std::string core;  // "T-Head C910", "Cortex-A53"
  std::string isa;
  std::optional<double> mhz;  // Claimed, not measured.
};

struct CacheDescription {
  uint32_t level = 0;
  std::string type;  // "data", "instruction" or "unified"
  std::optional<uint64_t> size_bytes;
  std::optional<uint32_t> line_bytes;
  std::optional<uint32_t> ways;
  std::vector<uint32_t> shared_cpus;
  std::string source;  // "sysfs", or "cpuinfo" for a claim that may be another chip's.
};

struct IsaFeature {
  std::string name;
  std::string version;  // "2.1", where the ISA string gives one.
  std::string meaning;  // Empty for a name that is not known.
};

// Whether an event can be sampled.
struct EventState {
  std::string_view name;  // For JSON. Empty where nothing could be tried.
  std::string_view answer = "unknown";

  bool operator==(const EventState&) const = default;
};

struct ClusterDescription {
  std::vector<uint32_t> cpus;
  std::string core;
  std::vector<CacheDescription> caches;
  std::optional<uint32_t> tlb_entries;
  std::optional<double> cpufreq_max_mhz;
  std::optional<double> cpuinfo_mhz;
  std::string governor;
  std::optional<double> cpufreq_min_mhz;
  std::optional<double> cpufreq_current_mhz;
  std::optional<double> device_tree_mhz;
  std::string tlb_source;  // "device tree" or "cpuinfo"
  std::optional<uint32_t> instruction_tlb_entries;
  std::string identifiers;  // "mvendorid 0x489, marchid 0x8000000000000007"
  std::string core_doubt;   // Why the name is an inference, or offers a choice.
  std::string isa;          // RISC-V's ISA string, or the features of Arm and x86.
  std::vector<IsaFeature> features;
  std::string mmu;     // "sv39"
  std::string vector;  // "1.0", "0.7.1", "unknown" (a V of either kind), "NEON", "AVX2"
  EventState cycles;
};

struct TemperatureDescription {
  std::string sensor;
  double celsius = 0;
};

struct SamplingDescription {
  EventState cpu_clock;
  bool kernel_stacks = false;
  bool user_stack_copies = false;
  bool whole_system = false;
  std::optional<int32_t> perf_event_paranoid;
  std::string refusal;  // Why nothing can be sampled.
};

struct BoardDescription {
  std::string arch;
  std::string hostname;
  std::string model;
  std::string kernel_release;
  std::optional<uint64_t> memory_bytes;
  std::string emulator;  // The evidence of an emulator; empty if there is none.
  std::vector<CpuDescription> cpus;
  std::vector<ClusterDescription> clusters;  // For a board, in the order of BoardFacts.clusters.
  std::string hypervisor;                    // The evidence of a virtual machine on real cores.
  std::vector<std::string> compatible;
  std::optional<uint64_t> available_memory_bytes;
  std::optional<uint32_t> page_bytes;
  std::vector<TemperatureDescription> temperatures;
  std::optional<SamplingDescription> sampling;
};

BoardDescription describe_board(const wire::Board& board);

// From /proc/cpuinfo as saved or pasted, among other text too. Nothing if the text has none. Throws
// Error, naming `source`, where it has one that cannot be read for certain.
std::optional<BoardDescription> describe_cpuinfo(std::string_view text, const std::string& source);

// "4 x Cortex-A55, 4 x Cortex-A76"; "2 CPUs" where the core is unknown.
std::string summarize_cores(const BoardDescription& board);

// The board of a recording, of the first run in a .bench file, or of a text with a cpuinfo in it,
// told apart by content. `input` is a path, or "-". Throws Error.
BoardDescription describe_stored_board(const std::string& input);

// What the entry says of one core, as a cluster with no CPUs yet. `cpu_count` is how many the
// board has.
ClusterDescription describe_entry(const CpuinfoEntry& entry, size_t cpu_count);

// The board's architecture, model and signs of an emulator.
BoardDescription describe_platform(const Cpuinfo& cpuinfo);

}  // namespace flame::host::board
