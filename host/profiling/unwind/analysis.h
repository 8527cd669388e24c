#pragma once

#include <optional>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// Whether they put the frame, or its return address, in different places.
bool contradict(const Rule& one, const Rule& other);

std::optional<Instruction> call_before(const Code& code, ReturnAddress address);

// The rule at a link-time address, from the instructions alone. See docs/architecture.md.
std::optional<Rule> analyze(const Code& code, const CodeMap& map, CodeAddress address);

}  // namespace flame::host::unwind
