#include "host/profiling/latency/distribution.h"

#include <algorithm>
#include <utility>

namespace flame::host::latency {

void Distribution::add(uint64_t total_ns, uint32_t count) {
  lengths_.push_back({total_ns / count, count});
  is_sorted_ = false;
  count_ += count;
  total_ns_ += std::min(total_ns, UINT64_MAX - total_ns_);
}

const std::vector<Distribution::Length>& Distribution::sorted() const {
  if (!std::exchange(is_sorted_, true)) std::ranges::sort(lengths_, {}, &Length::ns);
  return lengths_;
}

uint64_t Distribution::percentile_ns(uint64_t percent) const {
  const uint64_t longer = count_ / 100 * (100 - percent) + count_ % 100 * (100 - percent) / 100;
  uint64_t seen = 0;
  for (const Length& length : sorted()) {
    seen += length.count;
    if (seen + longer >= count_) return length.ns;
  }
  return 0;
}

uint64_t Distribution::median_by_time_ns() const {
  uint64_t seen_ns = 0;
  for (const Length& length : sorted()) {
    seen_ns += length.ns * length.count;
    if (seen_ns >= total_ns_ / 2) return length.ns;
  }
  return percentile_ns(100);
}

Distribution Distribution::between(uint64_t shortest_ns, uint64_t longest_ns) const {
  Distribution part;
  for (const Length& length : sorted()) {
    if (length.ns >= shortest_ns && length.ns <= longest_ns) {
      part.add(length.ns * length.count, length.count);
    }
  }
  part.is_sorted_ = true;
  return part;
}

}  // namespace flame::host::latency
