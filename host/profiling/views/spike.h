#pragma once

#include <optional>
#include <string>

#include "host/profiling/model/profile.h"
#include "host/profiling/model/triggers.h"

namespace flame::host::views {

// The function that took over the CPU as a cpu> trigger fired. The lead-up may well outweigh it.
struct Spike {
  std::string function;  // Untrusted text.
  double share = 0;      // Of the samples from from_s to to_s.
  // In the quiet parts of the lead-up. Absent if they have no samples.
  std::optional<double> quiet_share;
  double from_s = 0;
  double to_s = 0;
};

// How many of a recording's triggers get a search for their spike.
inline constexpr size_t kExplainedTriggers = 10;

// Nothing for another trigger, or if no function stands out. It reads every sample.
std::optional<Spike> find_spike(const model::Profile& profile, const model::Trigger& trigger);

std::string spike_text(const Spike& spike);

}  // namespace flame::host::views
