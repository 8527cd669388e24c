// A function that both realigns its stack and moves rsp at run time rounds rsp down before it makes
// its frame, so nothing in the frame is at a fixed distance from the return address. GCC then
// computes the CFA first, in a register that it calls DRAP, and saves that in the frame.
#pragma once

#include <optional>

#include "host/profiling/unwind/abstract_state.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// From the state in which a path from the function's entry arrives, with rsp realigned.
std::optional<Rule> rule_in_realigned_frame(const AbstractState& state);

// Has `rule` restore `reg` from the address base + offset.
SavedRegister saved_at(arch::Register reg, arch::Register base, int64_t offset, Rule& rule);

}  // namespace flame::host::unwind
