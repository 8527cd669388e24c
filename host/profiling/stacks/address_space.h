#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/profiling/unwind/unwinder.h"

namespace flame::host::stacks {

// The executable memory of one process. Copies share their regions until one maps something, so
// a storm of forks costs a pointer each.
class AddressSpace {
 public:
  // The new region replaces whatever it overlaps, as mmap(MAP_FIXED) does.
  void map(const unwind::CodeRegion& region);

  // Sorted and disjoint. Valid until the next map().
  std::span<const unwind::CodeRegion> regions() const;

  const unwind::CodeRegion* find(uint64_t runtime_address) const {
    return unwind::find_region(regions(), runtime_address);
  }

 private:
  std::shared_ptr<std::vector<unwind::CodeRegion>> regions_;
};

}  // namespace flame::host::stacks
