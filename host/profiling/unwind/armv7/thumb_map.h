#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/instruction.h"

namespace flame::host::unwind {

// Code whose instruction set a symbol states.
struct MarkedCode {
  AddressRange range;
  bool is_thumb = false;
};

// Which parts of a 32-bit Arm binary are Thumb code. A sample does not tell: perf leaves out the
// status register.
class ThumbMap {
 public:
  ThumbMap() = default;
  // What is not marked is told by how its words look. A later mark overrules an earlier one.
  ThumbMap(const std::function<Bytes(uint64_t)>& bytes_at, std::span<const AddressRange> text,
           std::span<const MarkedCode> marks);

  bool is_thumb(uint64_t address) const;

 private:
  std::vector<uint64_t> changes_;  // Sorted. Thumb code starts at the first, and ends at the next.
};

}  // namespace flame::host::unwind
