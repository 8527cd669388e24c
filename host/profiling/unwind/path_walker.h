#pragma once

#include <cstdint>
#include <functional>

#include "host/profiling/unwind/abstract_state.h"
#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// One way through the code.
struct Path {
  uint64_t address = 0;
  AbstractState state;
  // Calls taken to return and table entries taken to exist. With none, the path can really run.
  uint32_t assumptions = 0;
  // The end of the conditional instructions that this path has chosen to run.
  uint64_t committed_until = 0;
};

// Each returns true to end the walk.
struct PathVisitor {
  // Before each instruction.
  std::function<bool(const Path&, const Instruction&)> at_instruction;
  // At a return or a tail call, with the address that the function's caller will resume at.
  std::function<bool(const Path&, const Value& return_address)> at_exit;
  // At a jump that may be a tail call or may stay in the function.
  std::function<void(const Path&)> at_unknown_jump;
};

// Follows the control flow from `start`, the paths with the fewest assumptions first. Compilers
// give an instruction the same frame on every path, so each is visited once. The work is bounded.
void walk_paths(const Code& code, const CodeMap& map, Path start, const PathVisitor& visitor);

}  // namespace flame::host::unwind
