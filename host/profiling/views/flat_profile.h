#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "host/profiling/model/stack_walk.h"
#include "host/profiling/views/call_tree.h"

namespace flame::host::views {

// A sample counts once in the total of a recursive function.
struct FunctionCost {
  Function function;
  uint64_t self = 0;
  uint64_t total = 0;
  uint32_t least_depth = UINT32_MAX;
  bool recursive = false;  // Seen inside itself, directly or through others.
  // Where the input counts them: the calls from other functions, and from itself.
  uint64_t calls = 0;
  uint64_t recursive_calls = 0;
  bool known_to_run = false;  // By those counts, though perhaps on no stack.
  StateWeights states{};      // Of the total.
};

// By FunctionId. Threads and the whole profile get no weight.
std::vector<FunctionCost> function_costs(const model::Profile& profile, const FunctionTable& table,
                                         std::span<const model::WeightedStack> stacks);

// By caller and callee.
using CallCounts = std::map<std::pair<FunctionId, FunctionId>, uint64_t>;

// Adds the profile's counts of calls to the costs, and returns them.
CallCounts add_calls(const model::Profile& profile, const FunctionTable& table,
                     std::vector<FunctionCost>& costs);

// Code that is on some stack, or is known to have run.
bool is_listed(const FunctionCost& cost);

// The listed functions, by self and then by total.
std::vector<FunctionCost> hottest_first(const model::Profile& profile,
                                        const model::Measure& measure);

}  // namespace flame::host::views
