#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/profiling/diff/diff.h"

// Which frames and threads of two profiles are the same thing.
namespace flame::host::diff {

struct MatchedFrame {
  views::FunctionId function = 0;
  bool piece = false;
};

struct Matching {
  std::vector<DiffFunction> functions;  // The first is the whole profile.
  Both<std::vector<MatchedFrame>> of_frame;
  // A stack's first box, by thread or, in folded text, by its first frame. Absent if left out.
  Both<std::map<uint32_t, views::FunctionId>> of_root;
  bool has_several_programs = false;
};

Matching match_names(const Both<DiffInput>& inputs, std::vector<std::string>& warnings);

}  // namespace flame::host::diff
