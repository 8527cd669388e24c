#pragma once

#include <span>

#include "agent/unwind/code_maps.h"
#include "agent/unwind/frame_rules.h"
#include "proto/stack_table.h"

namespace flame::board_unwinding {

// Replaces `stack` with the sample's. Past the sampled address it holds only addresses in `code`,
// each found by a table, so no other word of the stack can come out. A copy that ran out ends it
// with kCopyCameShort, whatever the reason.
void walk_stack(const wire::Sample& sample, std::span<const MappedCode> code, FrameRules& rules,
                BoardStack& stack);

}  // namespace flame::board_unwinding
