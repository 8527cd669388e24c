#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace flame::agent::off_cpu {

// Numbers the lengths in order, with 2^bits classes for each doubling. None is narrower than about
// a microsecond.
constexpr size_t length_class(uint64_t length_ns, int bits) {
  const uint64_t units = length_ns >> 10;
  const int width = static_cast<int>(std::bit_width(units));
  const int dropped = width > bits + 1 ? width - bits - 1 : 0;
  return (static_cast<size_t>(dropped) << bits) + static_cast<size_t>(units >> dropped);
}

// How long one thread's recent waits in one state were.
class WaitLengths {
 public:
  void add(uint64_t length_ns);
  // Few were within about a quarter of this length. Both are true until there are some to go by.
  bool is_unusual(uint64_t length_ns) const;
  // Few were about this long, or longer.
  bool is_overdue(uint64_t length_ns) const;

 private:
  bool are_few(size_t first_class, size_t end_class) const;

  std::vector<uint16_t> counts_;  // By class.
  uint32_t total_ = 0;
};

}  // namespace flame::agent::off_cpu
