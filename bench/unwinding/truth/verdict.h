#pragma once

#include <span>

#include "bench/unwinding/truth/trace.h"

namespace flame::truth {

enum class Verdict : uint8_t {
  kRight,      // Every frame, and marked complete.
  kTruncated,  // The inner frames, and marked truncated.
  kFalse,      // A frame that is not there, a skipped caller, or complete but short.
  // Truncated, where the program itself has given up its callers: it has not kept the next return
  // address, or it is about to jump and has loaded another sp or rewritten its frame.
  kErased,
};

// A throw overwrites the return address and frame pointer that its prologue saved, with those of
// the place where it will land. This sets has_left_its_stack from then on.
void mark_rewritten_frames(Trace& trace);

// `frames` has an address for each, innermost first: the true one, or the byte before it.
Verdict judge_stack(const Trace& trace, const State& state, std::span<const uint64_t> frames,
                    bool is_complete);

}  // namespace flame::truth
