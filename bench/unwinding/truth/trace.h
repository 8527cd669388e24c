// What was seen of one run: enough to make the agent's sample at each state, and its true stack.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/unwinding/truth/machine.h"

namespace flame::truth {

struct Module {
  std::string path;
  uint64_t bias = 0;  // runtime address - link-time address
  std::string image;  // For the page of signal trampolines, which has no file.
};

// The pc, then the return addresses, innermost first.
using Stack = std::vector<uint64_t>;

struct State {
  Registers registers;
  std::string memory;  // From sp up.
  Stack stack;
  // Inside longjmp, a throw or a switch of context: the stack as if the place where the jump will
  // land had made the call. Tables describe the end of such a function in that way.
  Stack destination;
  // How many frames are on the stack that sp points into, if their callers are on another.
  uint32_t frames_on_this_stack = 0;
  bool has_left_its_stack = false;  // It has loaded another sp, and has yet to jump.
};

struct Trace {
  arch::Arch arch = arch::Arch::kUnknown;
  uint32_t vector_bytes = 0;
  uint64_t steps = 0;
  std::vector<Module> modules;
  std::vector<State> states;
};

void save(const Trace& trace, const std::filesystem::path& path);
Trace load(const std::filesystem::path& path);

}  // namespace flame::truth
