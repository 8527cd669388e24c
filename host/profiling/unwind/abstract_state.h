#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/unwind/architecture.h"

namespace flame::host::unwind {

// A register's value, in terms of the registers and memory at the start of a path.
struct Value {
  enum class Kind : uint8_t {
    kUnknown,
    kConstant,     // number
    kRegister,     // reg + number
    kLoaded,       // *(reg + number)
    kGlobal,       // *number
    kAfterCall,    // What a call left in the link register.
    kTableSlot,    // number + unknown
    kTableEntry,   // *(number + unknown)
    kTableTarget,  // number + anchor + (*(number + unknown) << shift)
  };
  Kind kind = Kind::kUnknown;
  arch::Register reg = 0;
  uint8_t entry_bytes : 7 = 0;
  bool entry_is_signed : 1 = false;
  uint8_t shift = 0;
  int32_t anchor = 0;
  uint64_t number = 0;

  static Value constant(uint64_t number) { return {.kind = Kind::kConstant, .number = number}; }
  static Value initial(arch::Register reg) { return {.kind = Kind::kRegister, .reg = reg}; }

  int64_t offset() const { return static_cast<int64_t>(number); }
  bool is(Kind wanted, arch::Register base) const { return kind == wanted && reg == base; }
  bool operator==(const Value&) const = default;
};

// The registers and saved words along one path through the code.
class AbstractState {
 public:
  struct Slot {
    Value address;
    Value content;
  };

  // Registers outside `known` start unknown.
  AbstractState(const Architecture& architecture, arch::RegisterSet known);

  void apply(const Effect& effect);
  void return_from_call();
  void lose_link() { registers_[architecture_->link] = {.kind = Value::Kind::kAfterCall}; }
  // What the function that a tail call enters will do to return, where calls push their address.
  void pop_return_address();

  const Value& operator[](arch::Register reg) const { return registers_[reg]; }
  // The address to which the path stored the initial value of `reg`, if it is still there.
  std::optional<Value> slot_of(arch::Register reg) const;
  std::span<const Slot> slots() const { return slots_; }
  // Whether the path's first call was at an odd number of words from where sp is now.
  bool made_unaligned_call() const;
  // The callee-saved registers whose initial values the path has computed with.
  arch::RegisterSet used() const { return used_; }
  // The constant of the latest range check.
  std::optional<uint64_t> range_limit() const { return range_limit_; }
  // Whether the path saved the result of a call as a return address: it ran into another function.
  bool left_function() const { return left_function_; }

 private:
  bool is_on_stack(const Value& address) const;
  void transfer_list(const Effect& effect);
  Value sum(const Effect& effect) const;
  Value load(const Effect& effect);
  void store(const Effect& effect);
  void set(arch::Register reg, const Value& value);

  const Architecture* architecture_;
  std::array<Value, kZero + 1> registers_;
  std::vector<Slot> slots_;
  std::optional<uint64_t> range_limit_;
  Value sp_at_call_;
  arch::RegisterSet used_ = 0;
  bool left_function_ = false;
};

}  // namespace flame::host::unwind
