#pragma once

#include <vector>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// Lets another thread unwind by the rules that a RuleSource's own thread has worked out, and by the
// .eh_frame of files that it has opened. Each thread needs its own, which must not outlive the
// sources.
class RuleCache {
 public:
  // As unwind(). False unless the stack reaches its root with no rule missing.
  bool unwind_to_root(arch::Arch arch, const UserState& state, const RegionTree& regions,
                      std::vector<UnwoundFrame>& frames);

  // At a link-time address. Its rule is null if only the source's own thread can work it out.
  Site find(RuleSource& source, CodeAddress address) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    Slot& slot = slots_[address.value() * kGoldenRatio >> (64 - kSlotBits)];
    if (slot.address != address.value() || slot.source != &source ||
        slot.is_return != address.is_return() || slot.site.rule == nullptr) {
      slot = {address.value(), &source, find_under_lock(source, address), address.is_return()};
    }
    return slot.site;
  }

 private:
  static constexpr int kSlotBits = 13;

  struct Slot {
    uint64_t address = 0;
    const RuleSource* source = nullptr;
    Site site;
    bool is_return = false;
  };

  static Site find_under_lock(RuleSource& source, CodeAddress address);

  std::vector<Slot> slots_ = std::vector<Slot>(1 << kSlotBits);
};

}  // namespace flame::host::unwind
