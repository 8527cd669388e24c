#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame::host::exporter {

// speedscope's JSON: a profile for each thread, heaviest first, with its samples in order of time.
void write_speedscope(std::ostream& out, const model::Profile& profile,
                      const model::Measure& measure);

}  // namespace flame::host::exporter
