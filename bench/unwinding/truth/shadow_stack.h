#pragma once

#include <functional>
#include <vector>

#include "bench/unwinding/truth/machine.h"
#include "bench/unwinding/truth/trace.h"

namespace flame::truth {

// The calls that are in progress, as told by what each instruction did to the registers.
//
// A call is a step that leaves the address of the next instruction in a link register or on top of
// the stack. So millicode and outlined code are called, like any function. A tail call, a PLT stub
// and the lazy binder are jumps, and take the place of the function that made them.
class ShadowStack {
 public:
  struct Call {
    uint64_t return_address = 0;
    uint64_t sp = 0;       // The caller's.
    uint64_t target = 0;   // 0 for a frame that no instruction made.
    uint64_t time = 0;     // The step that made it.
    bool keeps_sp = true;  // Millicode returns with another.
  };

  enum class Event : uint8_t {
    kNone,
    kCall,
    kReturn,
    kLanding,  // The end of a longjmp, a throw or a switch of context.
  };

  ShadowStack(const Machine& machine, std::function<uint64_t(uint64_t)> word_at)
      : machine_(machine), word_at_(std::move(word_at)) {}

  // `length` is the instruction's, or 0 if that is not known.
  Event follow(const Registers& before, const Registers& after, unsigned length, uint64_t time);
  // At the first instruction of a function whose call was not seen.
  void enter_root_function(const Registers& registers);
  void enter_handler(const Registers& interrupted, uint64_t trampoline);
  // As Go's runtime makes them. Otherwise, a function that loads another stack's sp is to jump.
  void expect_calls_across_stacks() { calls_across_stacks_ = true; }
  // Ends all but the outermost calls.
  void keep(size_t calls);
  // For a stack that was copied elsewhere.
  void move_by(uint64_t bytes);

  const std::vector<Call>& calls() const { return calls_; }  // Outermost first.
  Stack stack_at(uint64_t pc) const;
  uint64_t finished_root() const { return finished_root_; }
  bool has_left_its_stack() const { return is_leaving_; }

 private:
  bool note_call(const Registers& before, const Registers& after, unsigned length, uint64_t time);
  bool is_indirect_jump(const Registers& before, const Registers& after, unsigned length) const;
  void land(const Registers& registers);

  const Machine& machine_;
  std::function<uint64_t(uint64_t)> word_at_;
  std::vector<Call> calls_;
  std::vector<std::vector<Call>> suspended_;
  uint64_t finished_root_ = 0;
  bool calls_across_stacks_ = false;
  bool is_leaving_ = false;
  bool is_switching_ = false;
};

// Whether two values of sp are too far apart for one frame.
bool are_on_different_stacks(uint64_t one, uint64_t other);

}  // namespace flame::truth
