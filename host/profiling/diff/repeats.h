#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "host/profiling/diff/diff.h"

// Several runs on one side.
namespace flame::host::diff {

// The measures that all have, with one run after another in rows and in time. It has no waits,
// spans, heap history or tracks. Throws Error if they were not recorded alike.
model::Profile sum_of_repeats(std::span<const Repeat> repeats);

// A folded file's unit depends on whether it happens to have a fraction. If any has, this gives
// that unit to all.
void give_folded_one_unit(Both<std::vector<Repeat>>& sides);

// Each as an input of its own, or else the input alone.
std::vector<DiffInput> each_repeat(const DiffInput& input);

inline size_t repeats_of(const DiffInput& input) {
  return std::max<size_t>(input.repeats.size(), 1);
}

inline bool has_repeats(const Both<DiffInput>& inputs) {
  return !inputs[kBefore].repeats.empty() || !inputs[kAfter].repeats.empty();
}

}  // namespace flame::host::diff
