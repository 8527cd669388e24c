#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/profiling/views/flat_profile.h"

namespace flame::host::views {

// The samples in which one function had called another, each counted once.
struct Arc {
  FunctionId other = 0;  // The caller among callers, and the callee among callees.
  uint64_t self = 0;     // Of them, those taken in the callee itself.
  uint64_t total = 0;
  uint64_t calls = 0;  // Where the input counts them.
};

struct CallGraph {
  struct Node {
    FunctionCost cost;
    size_t index = 0;  // From 1, its place in `order`. 0 for what is not code.
    // Heaviest first. A stack's outermost function is called by [truncated] or by kNoCaller.
    std::vector<Arc> callers;
    std::vector<Arc> callees;
  };

  CallGraph(const model::Profile& profile, const model::Measure& measure);

  // In order, those with this name or a shorter form of it; all, if it is empty. Throws Error,
  // with the nearest names, if there is none.
  std::vector<FunctionId> named(const std::string& name) const;

  std::vector<Node> nodes;        // By FunctionId.
  std::vector<FunctionId> order;  // The listed functions, by total.
};

// As gprof calls it.
inline constexpr const char* kNoCaller = "<spontaneous>";

}  // namespace flame::host::views
