#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "agent/unwind/frame_entry.h"
#include "agent/unwind/machine.h"

namespace flame::agent::unwind {

// Makes libunwind step from a frame to its caller, using one table entry. It sees only that entry,
// the registers and `ReadStack`, and no process. Its own guesses, from the frame pointer or the
// link register where a table fails, are never returned.
class LibunwindStepper {
 public:
  using ReadStack = std::function<bool(Word address, Word& value)>;
  enum class Result : uint8_t { kCaller, kRoot, kFailed };

  LibunwindStepper();
  ~LibunwindStepper();

  // These turn `registers` into the caller's. The entry must have passed make_safe.
  Result step(const FrameEntry& entry, uint64_t link_address, const ReadStack& read,
              Registers& registers);
  Result step_by_exception_entry(std::string_view entry, const ReadStack& read,
                                 Registers& registers);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace flame::agent::unwind
