#pragma once

#include <string>

#include "host/profiling/model/profile.h"
#include "host/profiling/model/triggers.h"

namespace flame::host::views {

// A sentence on the function that took over the CPU as a cpu> trigger fired, since the lead-up may
// well outweigh it. Empty for another trigger, or if no function stands out. It is untrusted text.
std::string spike_text(const model::Profile& profile, const model::Trigger& trigger);

}  // namespace flame::host::views
