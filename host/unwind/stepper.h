#pragma once

#include <optional>

#include "host/unwind/addresses.h"
#include "host/unwind/architecture.h"
#include "host/unwind/rule.h"

namespace flame::unwinding {

// Holds one frame's registers and turns them into its caller's.
class Stepper {
 public:
  // `registers` must have the pc and sp.
  Stepper(const Architecture& architecture, const Registers& registers, std::string_view stack);

  // Each returns why it could not step, or nothing once address() is the caller's.
  std::optional<StackEnd> step_by_rule(const Rule& rule);
  std::optional<StackEnd> step_by_frame_pointer();

  CodeAddress address() const { return address_; }
  const Registers& registers() const { return registers_; }
  ReturnAddress without_signature(uint64_t return_address) const {
    return {return_address & code_mask_};
  }

 private:
  std::optional<uint64_t> find_cfa(const Rule& rule) const;
  void restore(const Rule& rule, uint64_t cfa);
  void arrive(CodeAddress address);

  const Architecture& architecture_;
  Registers registers_;
  StackCopy stack_;
  CodeAddress address_;
  uint64_t code_mask_;
  RegisterSet beyond_copy_ = 0;  // Unknown for want of stack bytes.
  bool sp_is_exact_ = true;      // If not, it is a lower bound.
};

}  // namespace flame::unwinding
