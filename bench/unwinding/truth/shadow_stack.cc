#include "bench/unwinding/truth/shadow_stack.h"

#include <algorithm>

namespace flame::truth {
namespace {

constexpr uint64_t kMaxX86InstructionBytes = 15;
constexpr uint64_t kMaxLocalJumpBytes = 256;
constexpr uint64_t kMaxFrameBytes = 4 << 20;

}  // namespace

bool are_on_different_stacks(uint64_t one, uint64_t other) {
  return std::max(one, other) - std::min(one, other) > kMaxFrameBytes;
}

ShadowStack::Event ShadowStack::follow(const Registers& before, const Registers& after,
                                       unsigned length, uint64_t time) {
  // A new fiber's link register may hold the address that follows setcontext's jump.
  if ((!is_switching_ || calls_across_stacks_) && note_call(before, after, length, time))
    return Event::kCall;
  const uint64_t sp = after[machine_.info.sp];
  if (are_on_different_stacks(before[machine_.info.sp], sp)) is_leaving_ = is_switching_ = true;
  if (!calls_.empty()) {
    const Call& call = calls_.back();
    // A recursive function may also branch to its own return address, but does so with a lower sp.
    if (after.pc() == call.return_address &&
        (!call.keeps_sp || (is_switching_ ? sp == call.sp : sp >= call.sp))) {
      if (calls_.size() == 1 && !suspended_.empty() && call.target == 0)
        finished_root_ = after.pc();
      keep(calls_.size() - 1);
      return Event::kReturn;
    }
    if (call.keeps_sp && sp + machine_.info.call_pushes_bytes > call.sp) is_leaving_ = true;
  }
  if (!is_leaving_ || !is_indirect_jump(before, after, length)) return Event::kNone;
  land(after);
  return Event::kLanding;
}

bool ShadowStack::note_call(const Registers& before, const Registers& after, unsigned length,
                            uint64_t time) {
  const arch::ArchInfo& info = machine_.info;
  Call call = {.sp = before[info.sp], .target = after.pc(), .time = time};
  if (info.has_link_register()) {
    call.return_address = before.pc() + length;
    const auto links = [&](arch::Register reg) {
      return reg != arch::kRegNone && info.code_at(after[reg]) == call.return_address &&
             (after.pc() != call.return_address || after[reg] != before[reg]);
    };
    call.keeps_sp = links(info.link);
    if (!call.keeps_sp && !links(machine_.second_link())) return false;
  } else {
    if (after[info.sp] != call.sp - info.call_pushes_bytes) return false;
    call.return_address = word_at_(after[info.sp]);
    if (call.return_address - before.pc() - 1 >= kMaxX86InstructionBytes) return false;
  }
  calls_.push_back(call);
  is_leaving_ = is_switching_ = false;
  return true;
}

bool ShadowStack::is_indirect_jump(const Registers& before, const Registers& after,
                                   unsigned length) const {
  if (after.pc() - before.pc() <= (length != 0 ? length : kMaxX86InstructionBytes)) return false;
  // Arm's setcontext loads the pc from the context.
  if (is_switching_ && after.pc() - before.pc() + kMaxLocalJumpBytes > 2 * kMaxLocalJumpBytes)
    return true;
  const auto is_target = [&](uint64_t word) { return machine_.info.code_at(word) == after.pc(); };
  return std::ranges::any_of(before.values, is_target) ||
         is_target(word_at_(after[machine_.info.sp] - machine_.info.word_bytes));
}

void ShadowStack::land(const Registers& registers) {
  const uint64_t sp = registers[machine_.info.sp];
  is_leaving_ = false;
  if (!std::exchange(is_switching_, false)) {
    while (!calls_.empty() && calls_.back().sp <= sp) calls_.pop_back();
    return;
  }
  finished_root_ = 0;
  suspended_.push_back(std::exchange(calls_, {}));
  for (auto context = suspended_.rbegin(); context != suspended_.rend(); ++context) {
    for (auto call = context->begin(); call != context->end(); ++call) {
      if (call->sp != sp) continue;
      if (call->return_address == registers.pc()) return calls_.assign(context->begin(), call);
      // aarch64's swapcontext goes on inside itself.
      if (std::ranges::count(registers.values, call->return_address) != 0)
        return calls_.assign(context->begin(), call + 1);
    }
  }
  enter_root_function(registers);
}

void ShadowStack::enter_root_function(const Registers& registers) {
  const arch::ArchInfo& info = machine_.info;
  const uint64_t sp = registers[info.sp];
  const uint64_t planted = info.has_link_register() ? registers[info.link] : word_at_(sp);
  if (planted != 0) calls_.push_back({info.code_at(planted), sp + info.call_pushes_bytes});
}

void ShadowStack::enter_handler(const Registers& interrupted, uint64_t trampoline) {
  calls_.push_back({interrupted.pc(), interrupted[machine_.info.sp]});
  calls_.push_back({.return_address = trampoline, .keeps_sp = false});
}

void ShadowStack::keep(size_t calls) {
  calls_.resize(calls);
  is_leaving_ = is_switching_ = false;
}

void ShadowStack::move_by(uint64_t bytes) {
  for (Call& call : calls_) call.sp += bytes;
}

Stack ShadowStack::stack_at(uint64_t pc) const {
  Stack stack = {pc};
  for (auto call = calls_.rbegin(); call != calls_.rend(); ++call)
    stack.push_back(call->return_address);
  return stack;
}

}  // namespace flame::truth
