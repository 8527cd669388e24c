#pragma once

#include <cstddef>
#include <iosfwd>

#include "host/profile/profile.h"

namespace flame {

struct ReportOptions {
  size_t max_rows = 0;   // Of functions; 0 for all.
  bool modules = false;  // Each binary's symbol status instead of the functions.
};

// The flat profile, hottest first. A sample counts once in the total of a recursive function.
// The profile's warnings are left to the caller, since they belong on standard error.
void write_report_table(std::ostream& out, const Profile& profile, const Measure& measure,
                        const ReportOptions& options);

// `self` and `total` are weights in the measure's unit.
void write_report_json(std::ostream& out, const Profile& profile, const Measure& measure);

}  // namespace flame
