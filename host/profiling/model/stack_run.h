#pragma once

#include <cstdint>

namespace flame::host::model {

// Nodes of a MergedTree in a row, each the only child of the one before. Only the last can have
// weight of its own, so all have the same total.
struct StackRun {
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t parent = 0;  // The run that ends in the first node's parent.
  uint32_t depth = 0;   // Of the first node.

  uint32_t size() const { return last - first + 1; }
};

}  // namespace flame::host::model
