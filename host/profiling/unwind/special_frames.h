// Places that are unwound by what they are, whatever the tables say or leave out.
#pragma once

#include <optional>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// Nothing unless `address` is in the trampoline that signal handlers return to.
std::optional<Rule> signal_trampoline_rule(const Code& code, CodeAddress address);

// Nothing unless `address` is where a retpoline is about to return to the function that it calls.
std::optional<Rule> retpoline_rule(const Code& code, ProgramCounter address);

// The code at a file's entry point. Empty if that is an ordinary function, as in many libraries.
AddressRange entry_function(const Code& code, uint64_t entry);

// Whether this is where clone's child would come back from the thread's function, only to exit.
bool ends_thread(const Code& code, ReturnAddress address);

// Whether this is where a fiber's function is made to return to, though nothing there called it.
bool ends_context(const Code& code, CodeAddress address);

// Whether `address` is in the code there, which goes on to the next context.
bool is_in_context_exit(const Code& code, uint64_t address);

// musl has no unwind tables, and gets from the entry point to the caller of main by jumps alone, so
// that caller is the root. Whether `address` is where main would return to.
bool ends_musl_main(const Code& code, ReturnAddress address);

}  // namespace flame::host::unwind
