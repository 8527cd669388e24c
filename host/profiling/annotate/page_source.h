#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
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

// By a binary's files and a source file's name: whether that binary's debug data names it.
using NamedSourceFiles =
    std::map<std::pair<std::shared_ptr<const binaries::BinaryFiles>, std::string>, bool>;

PageSource page_source(const model::Profile& profile, const SourceFlags& flags);
// For a profile that grows. `named` saves reading the debug data again each time.
PageSource page_source(const model::Profile& profile, const SourceFlags& flags,
                       NamedSourceFiles& named);

}  // namespace flame::host::annotate
