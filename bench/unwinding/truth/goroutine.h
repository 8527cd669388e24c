#pragma once

#include <set>

#include "bench/unwinding/truth/emulator.h"
#include "bench/unwinding/truth/shadow_stack.h"

namespace flame::truth {

// Keeps the shadow stack true for Go's main goroutine, whose stack the runtime leaves and moves.
class Goroutine {
 public:
  // Takes the program from the start of runtime.main to the start of main.main.
  Goroutine(const Machine& machine, Emulator& emulator, ShadowStack& shadow, uint64_t main);

  // After each step. Returns whether it ended the call that left the stack, as gogo ends morestack.
  bool follow_switch(const Registers& before);
  // After a call has run unwatched.
  void follow_moved_stack();

  // Whether the function at this address was seen to load the sp of another stack.
  bool switches_stacks(uint64_t function) const { return switchers_.contains(function); }

 private:
  void skip_first_thread();
  uint64_t stack_top() const;
  bool is_on_stack(const Registers& registers) const;

  const Machine& machine_;
  Emulator& emulator_;
  ShadowStack& shadow_;
  uint64_t address_ = 0;  // Of the runtime's record of it, which starts with its stack's bounds.
  uint64_t known_top_ = 0;
  size_t calls_on_stack_ = 0;  // While it is on the thread's own stack; otherwise 0.
  std::set<uint64_t> switchers_;
};

}  // namespace flame::truth
