#pragma once

#include <span>

#include "agent/unwind/code_maps.h"
#include "agent/unwind/frame_rules.h"
#include "common/wire/stack_table.h"

namespace flame::agent::unwind {

// Replaces `stack` with the sample's. After the sampled address it holds only addresses in `code`,
// each found by a table, so no other word of the stack can leak. If the copy runs out, for whatever
// reason, the stack ends with kCopyCameShort.
void walk_stack(const wire::Sample& sample, std::span<const MappedCode> code, FrameRules& rules,
                wire::BoardStack& stack);

}  // namespace flame::agent::unwind
