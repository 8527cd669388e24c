#pragma once

#include "host/profiling/unwind/unwinder.h"

namespace flame::host::stacks {

// The executable memory of one process. Copies share their regions, so a child costs only what it
// maps itself.
class AddressSpace {
 public:
  // The new region replaces whatever it overlaps, as mmap(MAP_FIXED) does.
  void map(const unwind::CodeRegion& region) { regions_ = regions_.with(region); }

  const unwind::RegionTree& regions() const { return regions_; }
  // Valid until the next map().
  const unwind::CodeRegion* find(uint64_t runtime_address) const {
    return regions_.find(runtime_address);
  }

 private:
  unwind::RegionTree regions_;
};

}  // namespace flame::host::stacks
