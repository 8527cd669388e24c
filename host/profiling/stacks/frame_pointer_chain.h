#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/stacks/address_space.h"

namespace flame::host::stacks {

struct FramePointerChain {
  std::vector<unwind::UnwoundFrame> frames;  // Innermost first.
  bool reaches_root = false;
  bool skips_caller = false;  // Some function in it had no frame record, so its caller is missing.
};

// The kernel's frame-pointer walk as perf records it: with no stack to repair it from, and at most
// the link register. It is truncated at the first address that can be no caller. `chain` is not
// empty.
FramePointerChain follow_chain(arch::Arch arch, std::span<const uint64_t> chain,
                               std::optional<uint64_t> link, const AddressSpace& space);

}  // namespace flame::host::stacks
