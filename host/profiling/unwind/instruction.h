#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "host/profiling/unwind/registers.h"

namespace flame::host::unwind {

using Bytes = std::span<const uint8_t>;

// What an instruction does to integer registers and memory, as far as frames and jump tables go.
struct Effect {
  enum class Op : uint8_t {
    kClobber,   // reg = unknown
    kAdd,       // reg = base + (index << shift) + immediate
    kSubtract,  // reg = base - (index << shift)
    kMultiply,  // reg = base * index
    kInsert16,  // reg[shift, shift + 16) = immediate, or only 8 bits if `bytes` is 1
    kLoad,      // reg = *(base + (index << shift) + immediate)
    kStore,     // *(base + immediate) = reg, a word
    kLoadList,  // The registers of `list` = the words from base + immediate up
    kStoreList,
    kRangeCheck  // Something is compared with base + immediate, as before a jump table.
  };
  Op op = Op::kClobber;
  arch::Register reg = kZero;
  arch::Register base = kZero;
  arch::Register index = kZero;
  uint8_t shift = 0;
  uint8_t bytes = 8;       // Of a load.
  bool is_signed = false;  // Of a load, or of the index of an addition.
  int64_t immediate = 0;
  uint16_t list = 0;

  bool stores(arch::Register wanted) const {
    return op == Op::kStore ? reg == wanted : op == Op::kStoreList && contains(list, wanted);
  }
};

enum class Flow : uint8_t {
  kNext,
  kPadding,     // A no-op, as between functions.
  kBranch,      // To `target`, or on.
  kJump,        // To `target`.
  kHelperCall,  // Of `target`, through another register than the link register.
  kCall,        // Of `target`.
  kIndirectCall,
  kIndirectJump,  // To `target_register`: a tail call or a jump within the function.
  kReturn,        // To `target_register`.
  kSystemCall,
  kStop,  // A trap, or nothing that the decoder knows.
};

// One instruction of any architecture. Its effects come first, in order, then its flow.
struct Instruction {
  uint8_t bytes = 0;
  Flow flow = Flow::kNext;
  arch::Register target_register = kZero;
  uint8_t effect_count = 0;
  // If a condition fails, execution goes on this far from the instruction's start instead.
  uint8_t may_skip_bytes = 0;
  // Constants that it reads from among the code ahead, by their distance from its start.
  uint16_t data_offset = 0;
  uint16_t data_bytes = 0;
  uint64_t target = 0;
  std::array<Effect, 4> effect_storage;

  std::span<const Effect> effects() const { return {effect_storage.data(), effect_count}; }
  bool is_call() const { return flow == Flow::kCall || flow == Flow::kIndirectCall; }

  void emit(const Effect& effect) { effect_storage[effect_count++] = effect; }
  void clobber(arch::Register reg) { emit({.reg = reg}); }
  void add(arch::Register reg, arch::Register base, int64_t immediate) {
    emit({.op = Effect::Op::kAdd, .reg = reg, .base = base, .immediate = immediate});
  }
  void assign(arch::Register reg, uint64_t value) { add(reg, kZero, static_cast<int64_t>(value)); }
  void load(arch::Register reg, arch::Register base, int64_t offset, uint8_t size = 8,
            bool is_signed = false) {
    emit({Effect::Op::kLoad, reg, base, kZero, 0, size, is_signed, offset});
  }
  void store(arch::Register reg, arch::Register base, int64_t offset) {
    emit({.op = Effect::Op::kStore, .reg = reg, .base = base, .immediate = offset});
  }
  void go(Flow how, uint64_t address) {
    flow = how;
    target = address;
  }
  void go_through(Flow how, arch::Register reg) {
    flow = how;
    target_register = reg;
  }
};

// Bits `high` down to `low` of `word`.
constexpr uint32_t bits(uint32_t word, int high, int low) {
  return (word >> low) & ((uint32_t{2} << (high - low)) - 1);
}

constexpr bool bit(uint32_t word, int position) {
  return bits(word, position, position) != 0;
}

constexpr int64_t sign_extend(uint64_t value, int width) {
  return static_cast<int64_t>(value << (64 - width)) >> (64 - width);
}

// Little-endian. Bytes past the end read as zero.
inline uint64_t read_integer(Bytes from, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && i < from.size(); ++i) value |= uint64_t{from[i]} << (8 * i);
  return value;
}

}  // namespace flame::host::unwind
