#pragma once

#include "host/stat/tally.h"

namespace flame::host::stat {

// A figure derived from a count and others, as in "1.52 insn per cycle".
struct DerivedFigure {
  std::string key;  // For scripts.
  double value = 0;
  std::string unit;
  std::vector<uint32_t> cpus;  // Set where one of its two counts covers more than these.
};

// For the whole system the clocks also run while a CPU is idle, which changes their meaning.
std::optional<DerivedFigure> metric_of(const Count& count, const Tally& tally,
                                       bool is_whole_system);

// The Cortex-A53 has no totals for its stalls. These are the sums whose parts were all counted,
// as percentages of cycles.
std::vector<DerivedFigure> stall_totals(const Tally& tally);

}  // namespace flame::host::stat
