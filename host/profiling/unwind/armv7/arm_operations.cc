#include "host/profiling/unwind/armv7/arm_operations.h"

#include <algorithm>
#include <bit>

namespace flame::host::unwind::arm {
namespace {

using Op = Effect::Op;

// No register of the CPU has this number.
constexpr arch::Register kScratch = 16;
constexpr uint64_t kMaxTableBytes = 4096;

// The cases follow the table, so it ends where the nearest begins.
uint64_t branch_table_bytes(Bytes table, uint8_t entry_bytes) {
  uint64_t end = std::min<uint64_t>(table.size(), kMaxTableBytes);
  uint64_t offset = 0;
  for (; offset < end; offset += entry_bytes) {
    const uint64_t target = 2 * read_integer(table.subspan(offset), entry_bytes);
    if (target <= offset) break;
    end = std::min(end, target);
  }
  return offset + offset % 2;
}

}  // namespace

arch::Register Builder::read(arch::Register reg) {
  if (reg != kR15) return reg;
  out.assign(kScratch, pc_);
  return kScratch;
}

void Builder::add(arch::Register reg, arch::Register base, const Operand& amount) {
  if (base == kZero && amount.index == kLink && amount.shift == 0 && reg == kR15)
    return jump_to(kLink);
  if (base == kR15 && amount.index == kZero) {
    out.assign(reg, aligned_pc() + amount.immediate);
  } else if (base == kZero && amount.shift == 0) {
    out.add(reg, read(amount.index), amount.immediate);
  } else {
    out.emit({.op = Op::kAdd,
              .reg = reg,
              .base = read(base),
              .index = read(amount.index),
              .shift = amount.shift,
              .immediate = amount.immediate});
  }
  if (reg == kR15) out.go_through(Flow::kIndirectJump, kR15);
}

void Builder::subtract(arch::Register reg, arch::Register base, const Operand& amount) {
  if (amount.index == kZero) return add(reg, base, {.immediate = -amount.immediate});
  if (reg == kR15) return compute(reg);
  out.emit({Op::kSubtract, reg, read(base), read(amount.index), amount.shift});
}

void Builder::compute(arch::Register reg) {
  out.clobber(reg);
  if (reg == kR15) out.go_through(Flow::kIndirectJump, kR15);
}

void Builder::move_top(arch::Register reg, uint32_t half) {
  out.emit({.op = Op::kInsert16, .reg = reg, .shift = 16, .immediate = half});
}

void Builder::jump_to(arch::Register target) {
  if (target == kR15) return out.go(Flow::kJump, aligned_pc());
  out.go_through(target == kLink ? Flow::kReturn : Flow::kIndirectJump, target);
}

void Builder::mark_data(uint64_t address, uint64_t bytes) {
  if (address < address_ + out.bytes) return;
  out.data_offset = address - address_;
  out.data_bytes = bytes;
}

void Builder::load_literal(const Transfer& transfer, uint64_t address) {
  const bool is_pair = transfer.second != kZero;
  mark_data(address, is_pair ? 8 : 4);
  const uint64_t offset = address - address_;
  if (!is_pair && transfer.bytes == 4 && offset < code_.size()) {
    out.assign(transfer.reg, sign_extend(read_integer(code_.subspan(offset), 4), 32));
  } else {
    out.clobber(transfer.reg);
    out.clobber(transfer.second);
  }
}

void Builder::transfer(const Transfer& transfer) {
  const Operand& offset = transfer.offset;
  const int64_t step = transfer.adds ? offset.immediate : -offset.immediate;
  const int64_t at = transfer.offsets_first ? step : 0;
  const arch::Register base = transfer.base;
  if (transfer.is_load && transfer.reg == kR15) {
    const bool pops = base == kSp && transfer.writes_back;
    out.go_through(pops ? Flow::kReturn : Flow::kIndirectJump, kR15);
  }
  if (offset.index != kZero) {
    if (transfer.is_load && transfer.adds && transfer.offsets_first && transfer.second == kZero) {
      out.emit({Op::kLoad, transfer.reg, read(base), offset.index, offset.shift, transfer.bytes,
                transfer.bytes == 4});
    } else if (transfer.is_load) {
      out.clobber(transfer.reg);
      out.clobber(transfer.second);
    }
    if (transfer.writes_back) clobber(base);
    return;
  }
  if (base == kR15) {
    if (transfer.is_load) load_literal(transfer, aligned_pc() + at);
    return;
  }
  const auto move_one = [&](arch::Register reg, int64_t place) {
    if (reg == kZero) return;
    if (transfer.is_load) return out.load(reg, base, place, transfer.bytes);
    if (transfer.bytes == 4) out.store(reg, base, place);
  };
  if (transfer.reg != base) move_one(transfer.reg, at);
  move_one(transfer.second, at + 4);
  if (transfer.reg == base) move_one(transfer.reg, at);
  if (transfer.writes_back) out.add(base, base, step);
}

void Builder::transfer_list(bool is_load, uint16_t list, arch::Register base, bool before,
                            bool upwards, bool writes_back) {
  const int64_t bytes = int64_t{4} * std::popcount(list);
  const int64_t lowest = (upwards ? 0 : -bytes) + (before == upwards ? 4 : 0);
  out.emit({.op = is_load ? Op::kLoadList : Op::kStoreList,
            .base = base,
            .immediate = lowest,
            .list = list});
  if (writes_back && !(is_load && contains(list, base)))
    out.add(base, base, upwards ? bytes : -bytes);
  if (is_load && contains(list, kR15)) out.go_through(Flow::kReturn, kR15);
}

void Builder::table_branch(arch::Register base, arch::Register index, uint8_t entry_bytes) {
  if (base != kR15) return compute(kR15);
  mark_data(pc_, branch_table_bytes(code_.subspan(out.bytes), entry_bytes));
  const arch::Register table = read(kR15);
  out.emit({Op::kLoad, kR15, table, index, static_cast<uint8_t>(entry_bytes - 1), entry_bytes});
  out.emit({Op::kAdd, kR15, table, kR15, 1});
  out.go_through(Flow::kIndirectJump, kR15);
}

void Builder::coprocessor(uint32_t word) {
  const bool to_core = bit(word, 20);
  const arch::Register base = register_at(word, 16);
  if (bit(word, 25)) {
    if (!bit(word, 24) && bit(word, 4) && to_core) clobber(register_at(word, 12));
  } else if (bits(word, 24, 21) == 2) {
    if (!to_core) return;
    clobber(register_at(word, 12));
    clobber(base);
  } else {
    const int64_t step = int64_t{bits(word, 7, 0)} * (bit(word, 23) ? 4 : -4);
    if (base == kR15) return mark_data(aligned_pc() + step, bit(word, 8) ? 8 : 4);
    if (bit(word, 21)) out.add(base, base, step);
  }
}

void Builder::vector_transfer(uint32_t word) {
  if (register_at(word, 0) != kR15) clobber(register_at(word, 16));
}

}  // namespace flame::host::unwind::arm
