#pragma once

#include <string>
#include <vector>

#include "host/profiling/annotate/source_tree.h"
#include "host/profiling/model/profile.h"

namespace flame {

// The source that a page carries: the sampled lines and their neighbours, never whole files.
struct PageSource {
  std::string json;                // For host/viewer/model/source.ts. It holds no "<".
  std::vector<std::string> files;  // That gave lines.
  size_t line_count = 0;
  std::vector<Warning> warnings;  // One a file at most, the hottest file's first.
};

PageSource page_source(const Profile& profile, const SourceFlags& flags);

}  // namespace flame
