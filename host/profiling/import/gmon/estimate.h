#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace flame::host::gmon {

// Functions are numbered from 0.
struct Calls {
  size_t caller = 0;
  size_t callee = 0;
  uint64_t count = 0;  // Above 0.
};

// The stack has its leaf first.
using OnStack = std::function<void(std::span<const size_t> stack, uint64_t weight)>;

// The weight is split into at most this many stacks, plus one for each function.
inline constexpr uint64_t kMaxEstimatedStacks = 20'000;

// Frames of stacks and members of cycles visited. The number of functions times the depth of their
// calls has to come near it.
inline constexpr uint64_t kMaxEstimateSteps = 30'000'000;

// Shares each function's own weight among the paths to it, by gprof's rule: callers are charged in
// proportion to their calls, and a cycle counts as one function. No weight is lost to rounding.
// Throws Error past kMaxEstimateSteps.
void estimate_stacks(const std::vector<uint64_t>& self_weights, const std::vector<Calls>& calls,
                     const OnStack& on_stack);

}  // namespace flame::host::gmon
