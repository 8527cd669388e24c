#pragma once

// Tells a leak from a cache by how each call site's live bytes change with time.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::growth {

// In the order in which sites are listed.
enum class Trend : uint8_t {
  kGrowing,      // Steadily, up to the end: a leak, or a cache that is not yet full.
  kUnclear,      // The run is too short, or the samples too few, to say.
  kLevelledOff,  // A bounded cache, or what was allocated at the start.
  kFreed         // It held memory for a while, and gave it back.
};

constexpr std::string_view name_of(Trend trend) {
  constexpr std::string_view kNames[] = {"growing", "unclear", "levelled off", "freed"};
  return kNames[static_cast<size_t>(trend)];
}

// Bytes at each of Growth::times_ns.
using Series = std::vector<uint64_t>;

// The program's own code that called the allocator, in one process. Its text is untrusted.
struct Site {
  std::string function;  // As in the profile's frames.
  std::string file;      // Empty where it is not known.
  uint32_t line = 0;
  uint32_t process = 0;                // Index into Growth::processes.
  std::vector<model::StackId> stacks;  // Every stack that allocates there.
  Trend trend = Trend::kUnclear;
  double bytes_per_hour = 0;  // This and its standard error are 0 unless it is kGrowing.
  double bytes_per_hour_error = 0;
  uint64_t levelled_ns = 0;  // For kLevelledOff: when it first reached its level.
  uint64_t live_bytes = 0;   // At the end.
  uint64_t peak_bytes = 0;
  Series live;  // Empty but for kMostSeries sites: the first in rank, and the largest.

  // Then the views of the heap's end lack it, though it would fill the board.
  bool grows_until_exit() const { return trend == Trend::kGrowing && live_bytes < peak_bytes / 10; }
};

struct GrownMapping {
  uint64_t start = 0;
  uint64_t length = 0;
  std::string name;  // Untrusted, and often empty.
  uint64_t grown_bytes = 0;
  uint64_t used_bytes = 0;  // At the end.
};

struct Process {
  uint32_t pid = 0;
  std::string name;
  Series heap;  // Of all its sites, with or without a series of their own.
  Series rss;   // Empty if it was not recorded. Both are 0 while the process does not exist.
  // How fast its anonymous memory grows beyond what the heap explains. 0 if it does not.
  double other_bytes_per_hour = 0;
  std::vector<GrownMapping> mappings;  // Only if that is above 0. Most growth first.
  bool is_other_in_heap_area = false;  // Most of that growth is in [heap].
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

inline constexpr size_t kMostSeries = 64;

struct Growth {
  std::vector<uint64_t> times_ns;  // At most 241, evenly spaced, since the recording began.
  // Those that lasted, largest heap first.
  std::vector<Process> processes;
  // By trend; then the fastest first if growing, and otherwise the largest.
  std::vector<Site> sites;
  std::vector<std::string> verdict;  // Whole sentences, the answer first. Untrusted.
};

// Everything in it is empty if Profile::heap is null.
Growth analyze_growth(const model::Profile& profile);

// "remember_session (leaky.cc:8)"
std::string label_of(const Site& site);

}  // namespace flame::host::growth
