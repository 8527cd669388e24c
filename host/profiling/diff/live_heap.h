#pragma once

#include <string>
#include <vector>

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// Bytes that are still allocated, as in the views heap and leaks.
bool is_live_heap(const model::Measure& measure);
bool are_live_heaps(const Both<DiffInput>& inputs);

// A live heap is taken at the end, so it lacks what grows until an exit that frees it.
void warn_of_growth_until_exit(const DiffInput& input, std::vector<std::string>& warnings);

// Both sides are allocations whose stacks can end before the allocator, so that the code that calls
// it has the self cost.
bool know_call_sites(const Both<DiffInput>& inputs);

// By stack: the variance that sampling gives each of its live bytes. It is 0 where every block was
// recorded. The profile must have a heap history.
std::vector<double> variance_per_live_byte(const model::Profile& profile);

}  // namespace flame::host::diff
