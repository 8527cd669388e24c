#pragma once

#include <optional>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// The call that ends at `address`. Bytes inside other instructions that look like one do not count.
std::optional<Instruction> x86_call_before(const Code& code, ReturnAddress address);

}  // namespace flame::host::unwind
