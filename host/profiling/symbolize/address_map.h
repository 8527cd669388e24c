#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace flame::host::symbolize {

struct AddressRange {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint32_t index = 0;  // Into a table of the caller's.
};

// Ranges that may nest or overlap, flattened so that a look-up is one binary search.
class AddressMap {
 public:
  AddressMap() = default;
  // Where ranges overlap, the highest index wins.
  explicit AddressMap(std::vector<AddressRange> ranges);
  // Where ranges overlap, the one that begins last wins; of those, the last one given.
  static AddressMap innermost(std::vector<AddressRange> ranges);

  std::optional<uint32_t> find(uint64_t address) const;

 private:
  std::vector<AddressRange> pieces_;
};

}  // namespace flame::host::symbolize
