#include "host/profiling/stacks/address_space.h"

#include <algorithm>

namespace flame {

void AddressSpace::map(const CodeRegion& region) {
  if (region.start >= region.end) return;
  if (regions_.use_count() != 1) {
    regions_ = std::make_shared<std::vector<CodeRegion>>(regions().begin(), regions().end());
  }
  std::vector<CodeRegion>& all = *regions_;
  const auto first = std::ranges::upper_bound(all, region.start, {}, &CodeRegion::end);
  const auto last = std::ranges::lower_bound(all, region.end, {}, &CodeRegion::start);

  std::vector<CodeRegion> replacement;
  if (first != last && first->start < region.start) {
    replacement.emplace_back(*first).end = region.start;
  }
  replacement.push_back(region);
  if (first != last && std::prev(last)->end > region.end) {
    replacement.emplace_back(*std::prev(last)).start = region.end;
  }
  all.insert(all.erase(first, last), replacement.begin(), replacement.end());
}

std::span<const CodeRegion> AddressSpace::regions() const {
  if (!regions_) return {};
  return *regions_;
}

}  // namespace flame
