#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/profiling/unwind/unwinder.h"

namespace flame {

// The executable memory of one process. Copies share their regions until one maps something, so
// a storm of forks costs a pointer each.
class AddressSpace {
 public:
  // The new region replaces whatever it overlaps, as mmap(MAP_FIXED) does.
  void map(const CodeRegion& region);

  // Sorted and disjoint. Valid until the next map().
  std::span<const CodeRegion> regions() const;

  const CodeRegion* find(uint64_t runtime_address) const {
    return find_region(regions(), runtime_address);
  }

 private:
  std::shared_ptr<std::vector<CodeRegion>> regions_;
};

}  // namespace flame
