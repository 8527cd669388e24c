#pragma once

#include <string>
#include <vector>

#include "bench/unwinding/truth/trace.h"

namespace flame::truth {

struct TraceOptions {
  arch::Arch arch = arch::Arch::kUnknown;
  std::vector<std::string> command;  // qemu, its options, the program and its arguments.
  uint32_t vector_bytes = 0;
  uint64_t max_steps = 100'000;
  // A function runs at full speed once so many calls of it in a row have reached no new code.
  unsigned patience = 3;
  // The address of a thread's or goroutine's first function, in a program that is not
  // position-independent. With none, the trace starts at the program's entry point.
  uint64_t root_function = 0;
  // For Go, the address of main.main. The root function is then runtime.main, which calls it.
  uint64_t go_main = 0;
};

// Single-steps the program until it exits, and keeps each distinct state.
Trace trace_program(const TraceOptions& options);

}  // namespace flame::truth
