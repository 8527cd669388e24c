// The rule at one end of a path through the code, from what is known at its other end.
#pragma once

#include <optional>

#include "host/profiling/unwind/abstract_state.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

inline constexpr arch::RegisterSet kAllRegisters = arch::set_of(0, kPc - 1);

// Where the path began, from the state in which it leaves the function.
std::optional<Rule> rule_from_exit(const Architecture& architecture, const AbstractState& state,
                                   const Value& return_address);

// Where the path began, from the state in which it comes to an address that has the rule `there`.
std::optional<Rule> rule_from_later_rule(const Architecture& architecture, AbstractState state,
                                         const Rule& there);

// Where a path from the function's entry has arrived.
std::optional<Rule> rule_from_entry(const Architecture& architecture, const AbstractState& state);

// Whether a path from the function's entry has overwritten the only copy of its return address.
bool has_lost_link(const Architecture& architecture, const AbstractState& state);

bool has_return_address_on_stack(const Rule& rule);
// True only in an epilogue, or of a wrong rule.
bool has_return_address_below_sp(const Architecture& architecture, const Rule& rule);

// Whether it is the rule at a function's first instruction.
bool is_entry_rule(const Architecture& architecture, const Rule& rule);

// Whether they put the frame, or its return address, in different places.
bool contradict(const Rule& one, const Rule& other);

}  // namespace flame::host::unwind
