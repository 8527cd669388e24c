#pragma once

// The programs whose logs are read, but for which the agent has no probe.

#include <algorithm>
#include <array>

#include "common/probes/probe_catalogue.h"

namespace flame::host::scores {

inline constexpr probes::ProbeInfo kLogOnlyPrograms[] = {
    {"7zip", "7-Zip", probes::Topic::kCpu, probes::Placement::kUnpinned, ""},
    {"tinymembench", "tinymembench", probes::Topic::kMemory, probes::Placement::kUnpinned, ""},
};

inline constexpr auto kLogOnlyMetrics = [] {
  using enum probes::Normalization;
  using enum probes::Better;
  using enum probes::MetricRole;
  return std::to_array<probes::MetricInfo>({
      {"7zip", "mips", "7-Zip", kPerMhz, kHigher, kHeadline},
      {"7zip", "compress_mips", "7-Zip compression", kPerMhz, kHigher},
      {"7zip", "decompress_mips", "7-Zip decompression", kPerMhz, kHigher},
      // A copied byte counts once here, and twice in STREAM.
      {"tinymembench", "memcpy", "tinymembench memcpy", kBytesPerCycle, kHigher, kHeadline},
      {"tinymembench", "memset", "tinymembench memset", kBytesPerCycle, kHigher, kHeadline},
      // Of a read in 64 MiB, with its TLB misses and without the first cache's time. That is not
      // what the cache probe's memory_ns measures.
      {"tinymembench", "latency_ns", "tinymembench latency", kCycles, kLower, kHeadline},
  });
}();

// These two look in both catalogues, and give null for what this version does not know.
inline const probes::ProbeInfo* find_program(std::string_view name) {
  const auto* found = std::ranges::find(kLogOnlyPrograms, name, &probes::ProbeInfo::name);
  return found == std::end(kLogOnlyPrograms) ? probes::find_probe(name) : found;
}

inline const probes::MetricInfo* find_program_metric(std::string_view program,
                                                     std::string_view metric) {
  const auto* found = std::ranges::find_if(kLogOnlyMetrics, [&](const probes::MetricInfo& each) {
    return each.probe == program && each.matches(metric);
  });
  return found == kLogOnlyMetrics.end() ? probes::find_metric(program, metric) : found;
}

}  // namespace flame::host::scores
