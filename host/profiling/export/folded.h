#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame::host::exporter {

// "comm;outermost;...;leaf WEIGHT", one line for each distinct stack of names, in byte order.
// Bare stacks get no comm.
// The format has no escapes, so ';' in a name becomes ':' and control characters are spelled out,
// as are the signs by which a line would read as a comment or a prompt.
void write_folded(std::ostream& out, const model::Profile& profile, const model::Measure& measure);

}  // namespace flame::host::exporter
