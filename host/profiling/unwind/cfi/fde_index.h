#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/instruction.h"

namespace flame::host::unwind {

// The code that each entry of a CFI section covers. libdw tells only of an entry's rows.
class FdeIndex {
 public:
  // `bytes` lie at `address`.
  static FdeIndex of_eh_frame(Bytes bytes, uint64_t address, uint8_t word_bytes);

  // Linkers leave the entries of the functions that they drop, at or near address 0, where they may
  // cover live code. This empties those in `bytes`, so that libdw passes over them too.
  static FdeIndex of_debug_frame(std::span<uint8_t> bytes, std::span<const AddressRange> text,
                                 uint8_t word_bytes);

  std::optional<AddressRange> find(uint64_t address) const;
  // From the end of the entry before an address that none covers, to the start of the next.
  AddressRange gap_around(uint64_t address) const;
  uint64_t covered_bytes() const;

 private:
  std::vector<AddressRange> ranges_;  // Sorted by start.
};

}  // namespace flame::host::unwind
