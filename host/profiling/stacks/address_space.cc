#include "host/profiling/stacks/address_space.h"

#include <algorithm>

namespace flame::host::stacks {

void AddressSpace::map(const unwind::CodeRegion& region) {
  if (region.start >= region.end) return;
  if (regions_.use_count() != 1) {
    regions_ =
        std::make_shared<std::vector<unwind::CodeRegion>>(regions().begin(), regions().end());
  }
  std::vector<unwind::CodeRegion>& all = *regions_;
  const auto first = std::ranges::upper_bound(all, region.start, {}, &unwind::CodeRegion::end);
  const auto last = std::ranges::lower_bound(all, region.end, {}, &unwind::CodeRegion::start);

  std::vector<unwind::CodeRegion> replacement;
  if (first != last && first->start < region.start) {
    replacement.emplace_back(*first).end = region.start;
  }
  replacement.push_back(region);
  if (first != last && std::prev(last)->end > region.end) {
    replacement.emplace_back(*std::prev(last)).start = region.end;
  }
  all.insert(all.erase(first, last), replacement.begin(), replacement.end());
}

std::span<const unwind::CodeRegion> AddressSpace::regions() const {
  if (!regions_) return {};
  return *regions_;
}

}  // namespace flame::host::stacks
