#pragma once

#include <string>
#include <vector>

#include "host/profiling/annotate/source_tree.h"
#include "host/profiling/model/profile.h"

namespace flame::host::annotate {

// The source that a page carries: the sampled lines and their neighbours, never whole files.
struct PageSource {
  std::string json;                // For host/viewer/model/source.ts. It holds no "<".
  std::vector<std::string> files;  // That gave lines.
  size_t line_count = 0;
  std::vector<model::Warning> warnings;  // One a file at most, the hottest file's first.
};

PageSource page_source(const model::Profile& profile, const SourceFlags& flags);

}  // namespace flame::host::annotate
