#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/views/own_code.h"

namespace flame::host::views {

// The processes of one name.
struct ProcessCost {
  model::StringId name = model::kEmptyString;
  std::vector<uint32_t> pids;  // Ascending.
  uint64_t weight = 0;
  model::ThreadId thread = 0;  // One of theirs.
};

// Down the widest boxes of the flame graph, for as long as one callee stands out.
struct HottestPath {
  struct Step {
    model::FrameId frame = 0;
    uint64_t total = 0;
    bool is_own = false;
  };

  std::string process;  // Both are empty where the input does not say.
  std::string threads;
  std::vector<Step> steps;  // Outermost first.
};

// What a report and a page open with.
struct Overview {
  Overview(const model::Profile& profile, const model::Measure& measure, const OwnCode& own_code);

  uint64_t whole = 0;
  std::vector<ProcessCost> processes;  // Heaviest first. Empty where the input has no pids.
  OwnCode::Basis basis = OwnCode::Basis::kUnknown;
  std::vector<OwnCost> own;
  HottestPath path;
};

}  // namespace flame::host::views
