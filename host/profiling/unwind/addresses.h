#pragma once

#include <algorithm>
#include <cstdint>

namespace flame::host::unwind {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address >= start && address < end; }
  AddressRange within(AddressRange other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
};

// The instruction that was about to run.
struct ProgramCounter {
  uint64_t value = 0;
};

// The instruction after a call. It may belong to another function, if the call never returns.
struct ReturnAddress {
  uint64_t value = 0;
};

// A frame's address: either of the above.
class CodeAddress {
 public:
  CodeAddress(ProgramCounter address) : value_(address.value) {}
  CodeAddress(ReturnAddress address) : value_(address.value), is_return_(true) {}

  uint64_t value() const { return value_; }
  bool is_return() const { return is_return_; }
  // An address that is surely in the frame's own function.
  uint64_t lookup() const { return value_ - (is_return_ ? 1 : 0); }

  CodeAddress to_link_time(uint64_t load_bias) const {
    CodeAddress result = *this;
    result.value_ -= load_bias;
    return result;
  }

 private:
  uint64_t value_;
  bool is_return_ = false;
};

}  // namespace flame::host::unwind
