#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::views {

// Which frames are the user's own code, rather than a library's, the kernel's or the agent's.
struct OwnCode {
  enum class Basis : uint8_t {
    kUnknown,     // No frame is.
    kSymbolPath,  // The binaries that -s named.
    kGuess,       // There are none, so any with symbols that is not a library of the system.
  };

  // Within those binaries, the toolchain's code is told by its source file, or else by its name.
  explicit OwnCode(const model::Profile& profile);

  Basis basis = Basis::kUnknown;
  std::vector<bool> of_frame;
};

// For each frame, the first that is of the same function, whatever its line or its thread's state.
std::vector<model::FrameId> first_frames_of_functions(const model::Profile& profile);

// Orders functions by what they are, since their ids depend on how the profile was read.
bool is_named_before(const model::Profile& profile, model::FrameId one, model::FrameId other);

struct OwnCost {
  model::FrameId frame = 0;  // The line with most of `self`, if there is any.
  uint64_t self = 0;         // With the library and kernel code that it was the last to call.
  uint64_t total = 0;
  std::optional<model::FrameId> callee;  // The one of those that has over half of `self`.
};

// By self and then by total. Own code that a library calls back keeps its own weight.
std::vector<OwnCost> own_costs(const model::Profile& profile, const model::Measure& measure,
                               const OwnCode& own);

}  // namespace flame::host::views
