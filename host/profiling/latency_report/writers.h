#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>

#include "host/profiling/model/profile.h"

// The profile's warnings are left to the caller, since they belong on standard error.
namespace flame::host::latency_report {

// Throws Error, with the remedy, if `source` has neither single waits nor spans.
void check_has_latency(const model::Profile& profile, const std::string& source);

// `max_rows` is for each table, and 0 gives each its usual length.
void write_latency_text(std::ostream& out, const model::Profile& profile, size_t max_rows = 0);
// `max_rows` is for `longest` alone.
void write_latency_json(std::ostream& out, const model::Profile& profile, size_t max_rows = 0);

// The first few causes and spans, each table after an empty line. Nothing if there are none.
void write_latency_head(std::ostream& out, const model::Profile& profile);

}  // namespace flame::host::latency_report
