#pragma once

#include <algorithm>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// Reads one format, given in pieces of any size. Both calls throw Error at what cannot be read.
class Importer {
 public:
  virtual ~Importer() = default;

  virtual void feed(std::string_view bytes) = 0;
  // Call once. The profile has at least one measure.
  virtual Profile finish() = 0;
};

// Events, maps or sample types in one input. A kernel has some 3,000 tracepoints.
inline constexpr size_t kMaxViews = 8192;

// Bounds what a small input can turn into, without bounding a large one.
struct ExpansionLimit {
  uint64_t for_any_input;
  uint64_t per_input_byte;

  bool is_passed(uint64_t amount, uint64_t input_bytes) const {
    return amount > std::max(for_any_input, per_input_byte * input_bytes);
  }
};

// "cycles:ppp" is cycles; "sched:sched_switch" stays.
std::string_view without_modifiers(std::string_view event);

support::Unit unit_of_periods(std::string_view event);

// Warns so that the first is not mistaken for all the data. `kind` is "events" or "maps".
void warn_of_several_measures(Profile& profile, std::string_view kind);

}  // namespace flame::host::model
