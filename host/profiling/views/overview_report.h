#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/views/overview.h"
#include "host/support/json.h"

namespace flame::host::views {

// The overview in few words, for a terminal and a page alike. All of it is safe on a terminal.
struct OverviewWords {
  struct Item {
    std::string name;
    std::string share;
    std::string source;  // "gateway.cc:13"
    std::string callee;  // "mostly in std::regex_match<…>"
    // What the name stands for, if anything: a function, or the process of a thread.
    std::optional<model::FrameId> frame;
    std::optional<model::ThreadId> thread;
  };

  OverviewWords(const model::Profile& profile, const Overview& overview);

  std::vector<Item> processes;  // Empty unless there are several.
  std::vector<Item> own;
  std::string own_note;  // How the own code was told, or why there is none.
  std::vector<Item> path;
  std::string path_share;
};

void write_overview(std::ostream& out, const model::Profile& profile, const Overview& overview);

// The table of --own. `max_rows` is 0 for all.
void write_own_functions(std::ostream& out, const model::Profile& profile,
                         const model::Measure& measure, const Overview& overview, size_t max_rows);

// Has the keys processes, own_code, own_functions and hottest_path.
support::Json overview_json(const model::Profile& profile, const Overview& overview);

}  // namespace flame::host::views
