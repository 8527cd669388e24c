#include "bench/unwinding/truth/goroutine.h"

#include "common/base/error.h"

namespace flame::truth {

constexpr int kMaxStepsToFirstThread = 50'000;

Goroutine::Goroutine(const Machine& machine, Emulator& emulator, ShadowStack& shadow, uint64_t main)
    : machine_(machine),
      emulator_(emulator),
      shadow_(shadow),
      address_(emulator.registers()[machine.goroutine()]),
      known_top_(stack_top()) {
  shadow_.expect_calls_across_stacks();
  skip_first_thread();
  emulator_.run_to({{main}});
  follow_moved_stack();
  shadow_.enter_root_function(emulator_.registers());
}

// That is sysmon, which would find the goroutine very slow and hand it to another thread. With one
// processor and no collector, all other threads are asleep by the time that main.main starts.
void Goroutine::skip_first_thread() {
  for (int steps = 0; steps < kMaxStepsToFirstThread; ++steps) {
    const Registers& now = emulator_.registers();
    const uint32_t code = emulator_.word_at(now.pc());
    const unsigned bytes = machine_.system_call_bytes(code, now);
    // The result's register keeps a positive number, which passes for the thread's id.
    if (bytes != 0 && machine_.is_clone(now)) return emulator_.step_from(now.pc() + bytes);
    emulator_.step_over(code);
  }
  throw base::Error("runtime.main started no thread");
}

uint64_t Goroutine::stack_top() const {
  return emulator_.word_at(address_ + machine_.info.word_bytes);
}

bool Goroutine::is_on_stack(const Registers& registers) const {
  const uint64_t sp = registers[machine_.info.sp];
  return sp >= emulator_.word_at(address_) && sp <= stack_top();
}

bool Goroutine::follow_switch(const Registers& before) {
  const Registers& now = emulator_.registers();
  const std::vector<ShadowStack::Call>& calls = shadow_.calls();
  if (before[machine_.info.sp] != now[machine_.info.sp] &&
      is_on_stack(before) != is_on_stack(now)) {
    switchers_.insert(calls.back().target);
    if (calls_on_stack_ == 0) calls_on_stack_ = calls.size();
  }
  if (calls_on_stack_ == 0 || now.pc() != calls[calls_on_stack_ - 1].return_address ||
      !is_on_stack(now)) {
    return false;
  }
  shadow_.keep(std::exchange(calls_on_stack_, 0) - 1);
  follow_moved_stack();
  return true;
}

void Goroutine::follow_moved_stack() {
  if (calls_on_stack_ > shadow_.calls().size() - 1 && is_on_stack(emulator_.registers()))
    calls_on_stack_ = 0;  // The call that left the stack is the one that has returned.
  if (calls_on_stack_ != 0) return;
  const uint64_t top = stack_top();
  shadow_.move_by(top - std::exchange(known_top_, top));
}

}  // namespace flame::truth
