// x86-64 code also grows the stack to pass arguments, and never has to save its return address. So
// what tells the start of a frame is alignment: rsp is a multiple of 16 at a call, and 8 past one
// at the start of a function.
#pragma once

#include <cstdint>

#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// Whether the return address is on top of the stack at `address`, where the stack grows.
bool x86_opens_frame(const Code& code, uint64_t address);

// Where to walk from for the rule at `address`. That is itself, except in the loop that probes a
// large frame, where only the comparison says how far rsp will move.
uint64_t x86_walk_start(const Code& code, uint64_t address);

// Whether a retpoline is at its last two instructions, with a word of its own on the stack.
bool x86_is_in_retpoline(const Code& code, uint64_t address);

// The code at a file's entry point, if it makes a call as only code with no caller can.
AddressRange x86_entry_function(const Code& code, uint64_t entry);

}  // namespace flame::host::unwind
