#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame::host::exporter {

// One measure, gzipped. Its own weights are the default sample type. A measure of the heap comes
// with its counterpart, as in Go: what is in use with what was allocated.
// Throws Error, having written nothing, if they do not fit the format's signed 64 bits.
void write_pprof(std::ostream& out, const model::Profile& profile, const model::Measure& measure);

}  // namespace flame::host::exporter
