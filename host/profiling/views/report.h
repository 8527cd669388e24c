#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

#include "host/profiling/model/profile.h"
#include "host/profiling/views/groups.h"

namespace flame::host::views {

struct ReportOptions {
  size_t max_rows = 0;           // Of each table; 0 for all. JSON has all.
  bool modules = false;          // Each binary's symbol status instead of the functions.
  bool callers = false;          // The call graph too,
  std::string function;          // and only this function's part of it.
  std::vector<GroupKey> groups;  // What a row stands for, if not a function.
  bool growth_only = false;      // Where the table has the heap's growth, nothing else.
  bool one_line = false;         // Of JSON.
  bool own = false;              // Only the user's functions, with what they call in their self.
  bool by_total = false;
  bool overview = false;  // The plain table of functions has the overview above it.
};

// True of the heap and leaks views, whose reports begin with how the heap grew.
bool tells_of_growth(const model::Profile& profile, const model::Measure& measure);

// The flat profile, hottest first. A sample counts once in the total of a recursive function.
// The profile's warnings are left to the caller, since they belong on standard error.
// Both throw Error, having written nothing, if the profile lacks what an option asks for.
void write_report_table(std::ostream& out, const model::Profile& profile,
                        const model::Measure& measure, const ReportOptions& options);

// `self` and `total` are weights in the measure's unit.
void write_report_json(std::ostream& out, const model::Profile& profile,
                       const model::Measure& measure, const ReportOptions& options = {});

}  // namespace flame::host::views
