#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "common/arch/arch.h"

namespace flame::agent::unwind {

using Word = uintptr_t;
using namespace std::string_view_literals;

// Registers go by their DWARF numbers, with the pc after the last general one.
inline constexpr arch::Register kSp = arch::kNative.sp;
inline constexpr arch::Register kPc = arch::kNative.general_registers;

// The register that holds the length of a scalable vector, or 0, and the unit that it counts in.
#if defined(__riscv)
inline constexpr unsigned kVectorLengthRegister = 7202, kVectorLengthUnitBytes = 1;  // vlenb
#elif defined(__aarch64__)
inline constexpr unsigned kVectorLengthRegister = 46, kVectorLengthUnitBytes = 8;  // VG
#else
inline constexpr unsigned kVectorLengthRegister = 0, kVectorLengthUnitBytes = 1;
#endif

// From the numbering of common/arch.
constexpr arch::Register own_number(arch::Register reg) {
  return reg == arch::kRegPc ? kPc : reg;
}

struct Registers {
  std::array<Word, kPc + 1> values{};
  uint64_t known = 0;

  bool has(unsigned number) const { return number <= kPc && (known >> number & 1) != 0; }
  void set(unsigned number, Word value) {
    values[number] = value;
    known |= uint64_t{1} << number;
  }
  void forget(unsigned number) { known &= ~(uint64_t{1} << number); }
};

struct StackCopy {
  Word start = 0;
  std::string_view bytes;
  std::span<const StackCopy> outer;

  [[gnu::always_inline]] bool read(Word address, Word& value) const {
    const Word at = address - start;
    if (at >= bytes.size() || bytes.size() - at < sizeof value) return read_outer(address, value);
    std::memcpy(&value, bytes.data() + at, sizeof value);
    return true;
  }

 private:
  bool read_outer(Word address, Word& value) const {
    return std::ranges::any_of(outer,
                               [&](const StackCopy& piece) { return piece.read(address, value); });
  }
};

}  // namespace flame::agent::unwind
