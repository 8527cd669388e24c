#pragma once

#include <string>
#include <vector>

#include "host/profiling/diff/diff.h"

// Which frames and threads of two profiles are the same thing.
namespace flame::host::diff {

// Whether a frame is no call of its own if its caller is the same function. A function's entry into
// its own split-off piece is no call in the source, and how many unnamed frames lie in a row
// depends on the build.
inline bool continues_caller(const Matching& matching, MatchedFrame frame, bool caller_is_piece) {
  return (frame.piece && !caller_is_piece) ||
         matching.functions[frame.function].kind == model::FunctionKind::kUnnamed;
}

Matching match_names(const Both<DiffInput>& inputs, std::vector<std::string>& warnings);

}  // namespace flame::host::diff
