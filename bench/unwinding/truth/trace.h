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
  std::string image;  // For the vDSO, which has no file.
};

// The pc, then the return addresses, innermost first.
using Stack = std::vector<uint64_t>;

struct State {
  Registers registers;
  std::vector<uint32_t> blocks;  // The memory from the block that holds sp, in Trace::blocks.
  Stack stack;
  // Inside longjmp, a throw or a switch of context: the stack as if the place where the jump will
  // land had made the call. Tables describe the end of such a function in that way.
  Stack destination;
  // The lengths at which the stack reaches a function that runs its callees on another stack than
  // its caller's, as Go's runtime has them. A sample holds one stack, so that function is its root.
  std::vector<uint32_t> other_roots;
  // Where a fiber's function has returned to, until the next switch. That code leaves by a tail
  // call, and is still the fiber's root.
  uint64_t finished_root = 0;
  bool has_left_its_stack = false;  // It has loaded another sp, and has yet to jump.
};

struct Trace {
  static constexpr size_t kBlockBytes = 256;

  arch::Arch arch = arch::Arch::kUnknown;
  uint32_t vector_bytes = 0;
  uint64_t steps = 0;
  std::vector<Module> modules;
  std::vector<State> states;
  std::string blocks;  // Each distinct one once, since a step changes little of the stack.

  // From sp up.
  std::string memory_of(const State& state) const;
};

void save(const Trace& trace, const std::filesystem::path& path);
Trace load(const std::filesystem::path& path);

}  // namespace flame::truth
