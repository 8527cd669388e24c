#pragma once

#include <algorithm>
#include <cstdint>

namespace flame::agent::triggers {

// Makes one event of a value that stays over its limit, or flutters around it.
class Latch {
 public:
  // The event is over once the value has been down to `calm_level` for `calm_ns`, or has merely
  // been within the limit for `long_calm_ns`.
  struct Rule {
    double limit = 0;
    double calm_level = 0;
    uint64_t calm_ns = 0;
    uint64_t long_calm_ns = 0;
  };

  explicit Latch(const Rule& rule) : rule_(rule) {}

  // True if this reading begins an event.
  bool fires(double value, uint64_t time_ns) {
    const bool is_over = value > rule_.limit;
    if (is_over) over_ns_ = std::max(over_ns_, time_ns);
    if (value > rule_.calm_level) uneasy_ns_ = std::max(uneasy_ns_, time_ns);
    if (time_ns >= uneasy_ns_ + rule_.calm_ns || time_ns >= over_ns_ + rule_.long_calm_ns) {
      is_in_event_ = false;
    }
    if (!is_over || is_in_event_) return false;
    return is_in_event_ = true;
  }

 private:
  Rule rule_;
  uint64_t over_ns_ = 0;    // When it was last over the limit,
  uint64_t uneasy_ns_ = 0;  // and over the calm level.
  bool is_in_event_ = false;
};

}  // namespace flame::agent::triggers
