#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "host/profiling/latency/habits.h"

namespace flame::host::latency {

// The waits that take much of a span that --slower-than chose, however usual they are.
class SlowSpans {
 public:
  explicit SlowSpans(const WaitIndex& index);

  bool holds_up_one(const model::Wait& wait) const { return delays_.contains(&wait); }
  // `by_habit` is what the wait's thread alone makes of it.
  std::optional<Delay> delay_in(const model::Wait& wait, std::optional<Delay> by_habit) const;

 private:
  void add(const WaitIndex& index, const model::Span& span);

  bool are_chosen_ = false;
  // Nothing for a wait that an earlier one stands for.
  std::unordered_map<const model::Wait*, std::optional<Delay>> delays_;
};

}  // namespace flame::host::latency
