#include "host/profiling/unwind/abstract_state.h"

#include <algorithm>
#include <utility>

namespace flame::host::unwind {
namespace {

using Kind = Value::Kind;
using Op = Effect::Op;

constexpr size_t kMaxSlots = 48;

Value plus(Value value, uint64_t amount) {
  if (amount == 0) return value;
  if (value.kind != Kind::kConstant && value.kind != Kind::kRegister &&
      value.kind != Kind::kTableSlot)
    return {};
  value.number += amount;
  return value;
}

// constant + (other << shift)
Value add_to_constant(uint64_t constant, Value other, uint8_t shift, bool is_signed) {
  if (other.kind != Kind::kTableEntry) return {.kind = Kind::kTableSlot, .number = constant};
  other.kind = Kind::kTableTarget;
  other.anchor = static_cast<int32_t>(constant - other.number);
  other.shift = shift;
  other.entry_is_signed = other.entry_is_signed || is_signed;
  return other;
}

}  // namespace

AbstractState::AbstractState(const Architecture& architecture, arch::RegisterSet known)
    : architecture_(&architecture) {
  for (arch::Register reg = 0; reg < kRegisterCount; ++reg) {
    if (contains(known, reg)) registers_[reg] = Value::initial(reg);
  }
  registers_[kZero] = Value::constant(0);
}

void AbstractState::apply(const Effect& effect) {
  const Value& base = registers_[effect.base];
  for (const arch::Register reg : {effect.base, effect.index}) {
    if (registers_[reg].is(Kind::kRegister, reg))
      used_ |= architecture_->callee_saved & arch::set_of(reg);
  }
  switch (effect.op) {
    case Op::kClobber:
      return set(effect.reg, {});
    case Op::kAdd:
      return set(effect.reg, sum(effect));
    case Op::kSubtract: {
      const Value& index = registers_[effect.index];
      return set(effect.reg, index.kind == Kind::kConstant
                                 ? plus(base, -(index.number << effect.shift))
                                 : Value{});
    }
    case Op::kMultiply: {
      const Value& index = registers_[effect.index];
      const bool is_known = base.kind == Kind::kConstant && index.kind == Kind::kConstant;
      return set(effect.reg, is_known ? Value::constant(base.number * index.number) : Value{});
    }
    case Op::kInsert16: {
      const Value& old = registers_[effect.reg];
      const uint64_t mask = effect.bytes == 1 ? 0xff : 0xffff;
      const uint64_t kept = old.number & ~(mask << effect.shift);
      const uint64_t inserted = static_cast<uint64_t>(effect.immediate) << effect.shift;
      return set(effect.reg,
                 old.kind == Kind::kConstant ? Value::constant(kept | inserted) : Value{});
    }
    case Op::kLoad:
      return set(effect.reg, load(effect));
    case Op::kStore:
      return store(effect);
    case Op::kLoadList:
    case Op::kStoreList:
      return transfer_list(effect);
    case Op::kRangeCheck:
      range_limit_ = base.kind == Kind::kConstant ? std::optional(base.number + effect.immediate)
                                                  : std::nullopt;
      return;
  }
}

void AbstractState::return_from_call() {
  const arch::RegisterSet kept = architecture_->callee_saved | arch::set_of(architecture_->sp);
  for (arch::Register reg = 0; reg < kRegisterCount; ++reg) {
    if (!contains(kept, reg)) registers_[reg] = {};
  }
  if (sp_at_call_.kind == Kind::kUnknown) sp_at_call_ = registers_[architecture_->sp];
  lose_link();
  range_limit_.reset();
}

void AbstractState::pop_return_address() {
  if (architecture_->has_link_register()) return;
  const arch::Register sp = architecture_->sp;
  apply({.op = Op::kLoad, .reg = architecture_->link, .base = sp});
  apply({.op = Op::kAdd, .reg = sp, .base = sp, .immediate = architecture_->call_pushes_bytes});
}

std::optional<Value> AbstractState::slot_of(arch::Register reg) const {
  const auto slot = std::ranges::find(slots_, Value::initial(reg), &Slot::content);
  return slot == slots_.end() ? std::nullopt : std::optional(slot->address);
}

bool AbstractState::made_unaligned_call() const {
  const Value& sp = registers_[architecture_->sp];
  return !architecture_->has_link_register() && sp_at_call_.is(Kind::kRegister, sp.reg) &&
         (sp.number - sp_at_call_.number) % 16 != 0;
}

bool AbstractState::is_on_stack(const Value& address) const {
  return address.kind == Kind::kRegister &&
         (address.reg == architecture_->sp || address.reg == architecture_->fp ||
          address.reg == architecture_->other_fp || address.reg == architecture_->realigned_sp);
}

void AbstractState::transfer_list(const Effect& effect) {
  Effect one{.op = effect.op == Op::kLoadList ? Op::kLoad : Op::kStore,
             .base = effect.base,
             .bytes = architecture_->word_bytes,
             .immediate = effect.immediate};
  std::optional<Effect> of_base;  // Last, since the others need its old value.
  for (one.reg = 0; effect.list >> one.reg != 0; ++one.reg) {
    if (!contains(effect.list, one.reg)) continue;
    if (one.reg == effect.base) {
      of_base = one;
    } else {
      apply(one);
    }
    one.immediate += one.bytes;
  }
  if (of_base) apply(*of_base);
}

Value AbstractState::sum(const Effect& effect) const {
  const Value& base = registers_[effect.base];
  const Value& index = registers_[effect.index];
  const auto is_offset = [&](const Value& constant, const Value& other) {
    return constant.kind == Kind::kConstant &&
           (is_on_stack(other) || other.kind == Kind::kConstant);
  };
  if (effect.index == kZero) return plus(base, effect.immediate);
  // A constant index is one case among many: the path's first time round a loop.
  if (effect.op == Op::kAdd) {
    if (is_offset(index, base)) return plus(base, index.number << effect.shift);
    if (effect.shift == 0 && is_offset(base, index)) return plus(index, base.number);
  }
  if (effect.base == kZero) return {};
  if (base.kind == Kind::kConstant)
    return add_to_constant(base.number, index, effect.shift, effect.is_signed);
  if (index.kind == Kind::kConstant && effect.shift == 0)
    return add_to_constant(index.number, base, 0, false);
  return {};
}

Value AbstractState::load(const Effect& effect) {
  Value address = sum(effect);
  if (address.kind == Kind::kTableSlot) {
    address.kind = Kind::kTableEntry;
    address.entry_bytes = effect.bytes;
    address.entry_is_signed = effect.is_signed;
    return address;
  }
  if (effect.bytes != architecture_->word_bytes) return {};
  if (address.kind == Kind::kConstant) return {.kind = Kind::kGlobal, .number = address.number};
  if (address.kind != Kind::kRegister) return {};
  const auto slot = std::ranges::find(slots_, address, &Slot::address);
  if (slot == slots_.end())
    return {.kind = Kind::kLoaded, .reg = address.reg, .number = address.number};
  const Value content = slot->content;
  // Once restored, a register may meet paths that never saved it.
  if (content == Value::initial(effect.reg) && effect.reg != architecture_->link)
    slots_.erase(slot);
  return content;
}

void AbstractState::store(const Effect& effect) {
  const Value address = sum(effect);
  const Value& content = registers_[effect.reg];
  if (!is_on_stack(address)) return;
  if (content.kind == Kind::kAfterCall) left_function_ = true;
  const auto slot = std::ranges::find(slots_, address, &Slot::address);
  const bool is_link = effect.reg == architecture_->link;
  const bool matters = contains(architecture_->callee_saved, effect.reg) ||
                       (content.kind == Kind::kConstant && effect.reg != kZero) ||
                       content == Value::initial(architecture_->link) ||
                       (address.reg == architecture_->realigned_sp && is_on_stack(content) &&
                        content.reg == architecture_->sp);
  if (slot != slots_.end()) {
    slot->content = content;
  } else if (slots_.size() < (is_link ? 2 * kMaxSlots : kMaxSlots) && (matters || is_link)) {
    slots_.push_back({address, content});
  }
}

void AbstractState::set(arch::Register reg, const Value& value) {
  if (reg == kZero) return;
  const Value old = std::exchange(registers_[reg], value);
  if (reg != architecture_->sp || value.kind != Kind::kRegister) return;
  if (old.is(Kind::kRegister, value.reg) && old.offset() >= value.offset()) return;
  std::erase_if(slots_, [&](const Slot& slot) {
    return slot.address.reg == value.reg && slot.address.offset() < value.offset();
  });
}

}  // namespace flame::host::unwind
