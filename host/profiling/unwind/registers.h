#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "host/profiling/unwind/unwinder.h"

namespace flame::host::unwind {

constexpr arch::Register kPc = arch::kRegPc;
constexpr arch::Register kRegisterCount = kPc + 1;
// Reads as zero and ignores writes. Only decoded instructions name it.
constexpr arch::Register kZero = arch::kRegNone;

constexpr bool contains(arch::RegisterSet set, arch::Register reg) {
  return (set & arch::set_of(reg)) != 0;
}

// One frame's registers, as far as they are known.
struct Registers {
  std::array<uint64_t, kRegisterCount> values{};
  arch::RegisterSet known = 0;

  std::optional<uint64_t> get(arch::Register reg) const {
    return contains(known, reg) ? std::optional(values[reg]) : std::nullopt;
  }
  void set(arch::Register reg, uint64_t value) {
    values[reg] = value;
    known |= arch::set_of(reg);
  }
};

// The sampled process's memory from its stack pointer up.
struct StackCopy {
  uint64_t start = 0;
  std::string_view bytes;
  uint8_t word_bytes = 8;
  std::span<const StackPiece> outer;

  std::optional<uint64_t> read(uint64_t address) const {
    return word_bytes == 8 ? read_as<uint64_t>(address) : read_as<uint32_t>(address);
  }

  template <typename Word>
  std::optional<uint64_t> read_as(uint64_t address) const {
    const uint64_t offset = address - start;
    Word word = 0;
    if (bytes.size() < sizeof word || offset > bytes.size() - sizeof word)
      return read_outer(address);
    std::memcpy(&word, bytes.data() + offset, sizeof word);
    return word;
  }

  [[gnu::noinline]] std::optional<uint64_t> read_outer(uint64_t address) const {
    const auto next = std::ranges::upper_bound(outer, address, {}, &StackPiece::address);
    if (next == outer.begin()) return std::nullopt;
    return StackCopy{(next - 1)->address, (next - 1)->bytes, word_bytes}.read(address);
  }
};

}  // namespace flame::host::unwind
