// A helper is code that many functions share and that runs in its caller's frame: what a machine
// outliner makes, and the routines of RISC-V's -msave-restore.
#pragma once

#include <optional>

#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

struct HelperReturn {
  arch::Register reg = 0;
  uint64_t address = 0;
};

// Also true of a short function without branches or a frame, which can be read the same way.
bool calls_helper(const Code& code, const Instruction& call);

// Whether the helper at `address` returns with more on the stack, as one that is a prologue does.
bool helper_grows_stack(const Code& code, uint64_t address);

// Set where no rule can lead from this address to the caller's frame, since the code has yet to
// finish making that frame, or goes back through another register than the link register.
std::optional<arch::Register> helper_return_register(const Code& code, ProgramCounter address);

}  // namespace flame::host::unwind
