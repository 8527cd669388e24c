#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/expression.h"
#include "host/profiling/unwind/registers.h"
#include "host/profiling/unwind/unwinder.h"

namespace flame::host::unwind {

// A rule that claims a larger frame is taken for a mistake.
inline constexpr int64_t kMaxFrameBytes = 1 << 30;

// Where the caller's value of one register is.
struct SavedRegister {
  enum class Place : uint8_t {
    kStack,       // reg = *(cfa + operand)
    kRegister,    // reg = registers[operand]
    kExpression,  // reg = evaluate(expressions[operand])
    kLost,
  };
  arch::Register reg = 0;
  Place place = Place::kLost;
  int64_t operand = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes its implicit 0 for a pointer.
  auto operator<=>(const SavedRegister&) const = default;
};

// How to get from a frame at one address to its caller:
//   cfa = registers[cfa_register] + cfa_offset, or evaluate(expressions[0])
//   sp  = cfa, unless `saved` says otherwise
//   pc  = the caller's return_register
// Registers that are not in `saved` keep their values.
struct Rule {
  enum class Kind : uint8_t {
    kCodeMissing,
    kNone,
    kRoot,
    kCall,
    kSignal,     // The caller was interrupted: its pc is no return address.
    kHelper,     // Its caller's frame is half made. Ask again with the value of return_register.
    kSwitching,  // It is loading another context, as longjmp does, and has dropped its caller.
  };
  Kind kind = Kind::kNone;
  FoundBy found_by = FoundBy::kCfi;
  // The instruction before this return address is known not to be a call.
  bool follows_no_call = false;
  // No call leads to this return address: makecontext put it on the stack.
  bool is_synthetic = false;
  // The file has a table for this address, which is wrong.
  bool corrects_table = false;
  // The offsets hold multiples of kVectorBytes.
  bool needs_vector_length = false;
  // The caller's frame may be on another stack. If it is not in the copy, this one is the root.
  bool may_leave_stack = false;
  // Its table saves argument registers, as only those of the functions that end a throw do.
  bool ends_throws = false;
  bool cfa_is_expression = false;
  arch::Register cfa_register = 0;
  arch::Register return_register = 0;
  int64_t cfa_offset = 0;
  // Set in the common rule that needs only sp, fp and the stack: the return address is at
  // cfa + link_slot, and the caller's fp at cfa + fp_slot unless that is 0.
  int32_t link_slot = 0;
  int32_t fp_slot = 0;
  std::vector<SavedRegister> saved;
  std::vector<Expression> expressions;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes its implicit 0 for a pointer.
  auto operator<=>(const Rule&) const = default;

  // Null if the register keeps its value.
  const SavedRegister* find(arch::Register reg) const {
    for (const SavedRegister& entry : saved) {
      if (entry.reg == reg) return &entry;
    }
    return nullptr;
  }
};

// The code that can run as the direct result of a call: the function, and whatever it jumps to.
struct Reach {
  AddressRange function;
  std::vector<AddressRange> others;

  bool contains(uint64_t link_address) const {
    return function.contains(link_address) ||
           std::ranges::any_of(others, [&](auto range) { return range.contains(link_address); });
  }
};

// What is known of a frame's address.
struct Site {
  const Rule* rule = nullptr;
  const Reach* reach = nullptr;  // Of the call before a return address. Null for anywhere.

  // Whether this return address can be that of a frame that stands at `callee`, which is a runtime
  // address less this binary's load bias.
  bool can_call(uint64_t callee) const {
    return !rule->follows_no_call && (reach == nullptr || reach->contains(callee));
  }
};

// These take link-time addresses. What they return lives as long as `source`.
Site find_site(RuleSource& source, CodeAddress address);
inline const Rule& find_rule(RuleSource& source, CodeAddress address) {
  return *find_site(source, address).rule;
}
// By the instructions where find_rule() goes by a table, and the other way round.
const Rule& find_other_rule(RuleSource& source, CodeAddress address);
// For a rule of the kind kHelper: that of the function which the helper goes back to.
const Rule& find_rule_in_helper(RuleSource& source, ProgramCounter address, uint64_t goes_back_to);

}  // namespace flame::host::unwind
