#pragma once

#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// libgcc's _Unwind_RaiseException and its kin push every register, and then unwind that copy in
// place. If `address` is in one of them, this has `rule` give no caller once the copy has changed.
void guard_throw_wrapper(const Code& code, ReturnAddress address, Rule& rule);

}  // namespace flame::host::unwind
