#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame::host::exporter {

// The text of perf script --header --ns -F +pid, with each row's weight as its period. The format
// has no escapes, so what would break a line or a field is spelled out ("\x0a").
void write_perf_script(std::ostream& out, const model::Profile& profile,
                       const model::Measure& measure);

// False if each row is one sample, so that readers which ignore periods get it right too.
bool needs_periods(const model::Measure& measure);

}  // namespace flame::host::exporter
