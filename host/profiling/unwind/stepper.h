#pragma once

#include <optional>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/rule.h"
#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {

// Holds one frame's registers and turns them into its caller's.
class Stepper {
 public:
  // `registers` must have the pc and sp. `code_end` is where the process's last code ends.
  Stepper(const Architecture& architecture, const Registers& registers, const UserState& state,
          uint64_t code_end);

  // Steps by a common rule, or returns false and changes nothing. It leaves the other saved
  // registers unread until a rule needs them.
  bool step_by_fast_path(const Rule& rule) {
    if (rule.link_slot == 0 || !sp_is_exact_ || deferred_count_ == deferred_.size() ||
        !contains(registers_.known, rule.cfa_register))
      return false;
    const uint64_t cfa = registers_.values[rule.cfa_register] + rule.cfa_offset;
    const std::optional<uint64_t> pc = stack_.read(cfa + rule.link_slot);
    const std::optional<uint64_t> fp =
        stack_.read(cfa + (rule.fp_slot != 0 ? rule.fp_slot : rule.link_slot));
    if (!pc || !fp || cfa < registers_.values[architecture_.sp]) return false;
    if (rule.fp_slot != 0) registers_.set(architecture_.fp, *fp);
    registers_.values[architecture_.sp] = cfa;
    deferred_[deferred_count_++] = {&rule, cfa};
    address_ = without_signature(*pc);
    return true;
  }

  // Each returns why it could not step, or nothing once address() is the caller's.
  std::optional<StackEnd> step_by_rule(const Rule& rule);
  std::optional<StackEnd> step_by_frame_pointer();

  // Whether sp is where the kernel started the process, below its arguments and environment.
  bool is_at_initial_sp() const;

  CodeAddress address() const { return address_; }
  std::optional<uint64_t> get(arch::Register reg) const { return registers_.get(reg); }
  std::optional<uint64_t> frame_pointer() const { return registers_.get(architecture_.fp); }
  ReturnAddress without_signature(uint64_t return_address) const {
    return {return_address & code_mask_};
  }

 private:
  struct DeferredStep {
    const Rule* rule;
    uint64_t cfa;
  };

  void restore_deferred();
  void forget_caller_saved(arch::Register return_register);
  int64_t bytes(int64_t offset) const { return with_vector_length(offset, vector_bytes_); }
  std::optional<uint64_t> find_cfa(const Rule& rule) const;
  void restore(const Rule& rule, uint64_t cfa);
  void arrive(CodeAddress address);

  const Architecture& architecture_;
  Registers registers_;
  StackCopy stack_;
  uint64_t floor_;  // The stack pointer where the thread was last interrupted.
  CodeAddress address_;
  uint64_t code_mask_;
  uint32_t vector_bytes_;
  arch::RegisterSet beyond_copy_ = 0;  // Unknown for want of stack bytes.
  bool sp_is_exact_ = true;            // If not, it is a lower bound.
  std::array<DeferredStep, 64> deferred_;
  size_t deferred_count_ = 0;
};

}  // namespace flame::host::unwind
