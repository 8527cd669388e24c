#pragma once

#include <optional>

#include "host/unwind/addresses.h"
#include "host/unwind/code_map.h"
#include "host/unwind/rule.h"

namespace flame::unwinding {

std::optional<Instruction> call_before(const Code& code, ReturnAddress address);

// The rule at a link-time address, from the instructions alone. docs/unwinding.md has the method.
std::optional<Rule> analyze(const Code& code, const CodeMap& map, CodeAddress address);

}  // namespace flame::unwinding
