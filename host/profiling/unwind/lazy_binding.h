#pragma once

#include <optional>

#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// The PLT's header pushes arguments for the dynamic loader and then jumps there, which would read
// as a tail call. Nothing unless `address` is in that header, or on a stub's way to it.
std::optional<Rule> lazy_binding_rule(const Code& code, AddressRange plt, ProgramCounter address);

}  // namespace flame::host::unwind
