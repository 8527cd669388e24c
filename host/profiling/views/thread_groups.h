#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::views {

// "worker-*" for "worker-12". Where the name may be a function's, "stage2" keeps its number.
std::string unnumbered(std::string_view name, bool is_thread);

// A profile's threads by the name of their process, and then with like ones merged: worker-1 and
// worker-2 are "worker-*". A thread that has no like in its process keeps its name.
struct ThreadGroups {
  struct Group {
    model::StringId process = model::kEmptyString;
    uint32_t name = 0;  // In `names`.
  };

  explicit ThreadGroups(const model::Profile& profile);

  std::vector<std::string> names;
  std::vector<Group> groups;
  std::vector<uint32_t> of_thread;
  bool has_several_processes = false;  // With samples, in any measure.
};

}  // namespace flame::host::views
