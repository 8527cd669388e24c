#pragma once

#include <optional>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/helper_code.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

std::optional<Instruction> call_before(const Code& code, ReturnAddress address);

// An address with the same rule as `address`, from which a walk loses less.
ProgramCounter walk_start(const Code& code, ProgramCounter address);

// The rule at a link-time address, from the instructions alone. See docs/architecture.md.
std::optional<Rule> analyze(const Code& code, const CodeMap& map, CodeAddress address);

// The rule of the function that is running a helper, while that is at `address`.
std::optional<Rule> analyze_in_helper(const Code& code, const CodeMap& map, ProgramCounter address,
                                      HelperReturn helper);

}  // namespace flame::host::unwind
