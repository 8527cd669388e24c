#include "host/profiling/stacks/frame_pointer_chain.h"

#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::stacks {
namespace {

using unwind::Architecture;
using unwind::CodeAddress;
using unwind::Rule;

class ChainWalk {
 public:
  ChainWalk(arch::Arch arch, const AddressSpace& space)
      // Thumb and Arm code keep different frame records, so no rule can judge the kernel's walk.
      : architecture_(arch::arch_info(arch).has_frame_records ? unwind::find_architecture(arch)
                                                              : nullptr),
        thumb_bit_(arch::arch_info(arch).has_thumb ? 1 : 0),
        space_(space) {}

  FramePointerChain run(std::span<const uint64_t> chain, std::optional<uint64_t> link) {
    add(unwind::ProgramCounter{chain.front()}, unwind::FoundBy::kSample);
    std::span<const uint64_t> callers = chain.subspan(1);
    if (knows_frame() && architecture_->callchain_starts_with_link && !callers.empty()) {
      if (!take_link_for_first_record(callers.front())) return std::move(result_);
      callers = callers.subspan(1);
    } else if (link && knows_frame() && !saves(architecture_->link) && add_caller(*link)) {
      if (made_record_ && !callers.empty()) callers = callers.subspan(1);
    }
    for (const uint64_t address : callers) {
      const bool skips = skips_next_ || (knows_frame() && !saves(architecture_->fp));
      if (result_.reaches_root || !add_caller(address)) break;
      result_.skips_caller |= skips;
    }
    return std::move(result_);
  }

 private:
  bool knows_frame() const { return rule_ != nullptr && rule_->kind == Rule::Kind::kCall; }
  bool saves(arch::Register reg) const { return rule_->find(reg) != nullptr; }

  // On RISC-V, the kernel reports ra in place of the first record's return address. Returns
  // whether the rest of its walk can be believed.
  bool take_link_for_first_record(uint64_t link) {
    const bool is_leaf = !saves(architecture_->link);
    // Once ra is saved, it may be left over from a call that has returned.
    if (is_leaf && !add_caller(link)) return false;
    skips_next_ = true;
    // A leaf's record lacks ra, and the kernel misreads it.
    return !is_leaf || !made_record_;
  }

  bool add_caller(uint64_t address) {
    return add(unwind::ReturnAddress{address & ~thumb_bit_}, unwind::FoundBy::kFramePointer);
  }

  bool add(CodeAddress address, unwind::FoundBy found_by) {
    const unwind::CodeRegion* region = space_.find(address.lookup());
    const Rule* rule = nullptr;
    if (architecture_ != nullptr && region != nullptr && region->rules != nullptr) {
      rule = &unwind::find_rule(*region->rules, address.to_link_time(region->load_bias));
    }
    if (address.is_return() && (region == nullptr || (rule != nullptr && rule->follows_no_call))) {
      return false;
    }
    rule_ = rule;
    if (!address.is_return()) made_record_ = knows_frame() && saves(architecture_->fp);
    const bool is_signal = rule != nullptr && rule->kind == Rule::Kind::kSignal;
    // The interrupted function's address is in the signal's frame, and in no record.
    skips_next_ = is_signal;
    result_.frames.push_back({is_signal ? address.value() : address.lookup(), region, found_by});
    result_.reaches_root = rule != nullptr && rule->kind == Rule::Kind::kRoot;
    return true;
  }

  const Architecture* architecture_;
  uint64_t thumb_bit_;
  const AddressSpace& space_;
  FramePointerChain result_;
  const Rule* rule_ = nullptr;  // Of the last frame.
  bool made_record_ = false;    // The sampled function did.
  bool skips_next_ = false;
};

}  // namespace

FramePointerChain follow_chain(arch::Arch arch, std::span<const uint64_t> chain,
                               std::optional<uint64_t> link, const AddressSpace& space) {
  return ChainWalk(arch, space).run(chain, link);
}

}  // namespace flame::host::stacks
