#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame {

namespace wire {
class Board;
}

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
};

struct ClusterDescription {
  std::vector<uint32_t> cpus;
  std::string core;
  std::vector<CacheDescription> caches;
  std::optional<uint32_t> tlb_entries;
  std::optional<double> cpufreq_max_mhz;
  std::optional<double> cpuinfo_mhz;
  std::string governor;
};

struct BoardDescription {
  std::string arch;
  std::string hostname;
  std::string model;
  std::string kernel_release;
  std::optional<uint64_t> memory_bytes;
  std::string emulator;  // The sign that this is one; empty where there is none.
  std::vector<CpuDescription> cpus;
  std::vector<ClusterDescription> clusters;  // For a board, in the order of BoardFacts.clusters.
};

BoardDescription describe_board(const wire::Board& board);

// From /proc/cpuinfo as saved or pasted, among other text too. Nothing if the text has none. Throws
// Error, naming `source`, where it has one that cannot be read for certain.
std::optional<BoardDescription> describe_cpuinfo(std::string_view text, const std::string& source);

// "4 x Cortex-A55, 4 x Cortex-A76"
std::string summarize_cores(const BoardDescription& board);

}  // namespace flame
