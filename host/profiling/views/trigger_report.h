#pragma once

#include <iosfwd>
#include <string>

#include "host/profiling/model/profile.h"
#include "host/profiling/model/triggers.h"
#include "host/support/json.h"

namespace flame::host::views {

// "Trigger at 30.0 s: SIGUSR2 fired at 2027-01-02 03:14:07 UTC". It is untrusted text.
std::string trigger_line(const model::Trigger& trigger);

// The lines of the first few triggers, if any fired.
void write_trigger_lines(std::ostream& out, const model::Profile& profile);
support::Json triggers_json(const model::Profile& profile);

}  // namespace flame::host::views
