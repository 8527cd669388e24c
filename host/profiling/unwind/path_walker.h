#pragma once

#include <cstdint>
#include <functional>

#include "host/profiling/unwind/abstract_state.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/helper_code.h"

namespace flame::host::unwind {

// One way through the code.
struct Path {
  uint64_t address = 0;
  AbstractState state;
  // Calls taken to return and table entries taken to exist. With none, the path can really run.
  uint32_t assumptions = 0;
  // The end of the conditional instructions that this path has chosen to run.
  uint64_t committed_until = 0;
  // Where the helper that the path is in goes back to, or 0.
  uint64_t helper_return = 0;

  void enter_helper(HelperReturn helper) {
    state.apply({.op = Effect::Op::kAdd,
                 .reg = helper.reg,
                 .immediate = static_cast<int64_t>(helper.address)});
    helper_return = helper.address;
  }
};

// Each returns true to end the walk.
struct PathVisitor {
  // Before each instruction.
  std::function<bool(const Path&, const Instruction&)> at_instruction;
  // At a return or a tail call, with the address that the function's caller will resume at.
  std::function<bool(const Path&, const Value& return_address)> at_exit;
  // At a jump that may be a tail call or may stay in the function.
  std::function<void(const Path&)> at_unknown_jump;
  // At each target of a jump table.
  std::function<void(uint64_t)> at_case;
  // If set, paths end at their first call, where this is asked.
  std::function<bool(const Path&)> at_call;
};

// Follows the control flow from `start`, the paths with the fewest assumptions first. Compilers
// give an instruction the same frame on every path, so each is visited once. The work is bounded.
void walk_paths(const Code& code, const CodeMap& map, Path start, const PathVisitor& visitor);

}  // namespace flame::host::unwind
