#pragma once

#include <span>

#include "bench/unwinding/truth/trace.h"

namespace flame::truth {

enum class Verdict : uint8_t {
  kRight,      // Every frame, and marked complete.
  kTruncated,  // The inner frames, and marked truncated.
  kFalse,      // A frame that is not there, a skipped caller, or complete but short.
  // Truncated, where the program itself has given up its callers: it has overwritten a return
  // address, or has loaded another sp. No unwinder can do better.
  kErased,
};

// `frames` has an address for each, innermost first: the true one, or the byte before it.
Verdict judge_stack(const Trace& trace, const State& state, std::span<const uint64_t> frames,
                    bool is_complete);

}  // namespace flame::truth
