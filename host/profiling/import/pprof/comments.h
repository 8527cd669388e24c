#pragma once

#include <string>
#include <vector>

#include "host/profiling/model/profile.h"

// Data that pprof has no field for is stored in its comments, as "KEY: VALUE".
namespace flame::host::pprof {

std::vector<std::string> comments_for(const model::Profile& profile, const model::Measure& measure);

// As opposed to addresses that their mappings turn into offsets in a file.
bool has_link_addresses(const std::vector<std::string>& comments);

// Restores the origin and the warnings, and the name, unit and rate of the first measure.
void apply_comments(const std::vector<std::string>& comments, model::Profile& profile);

}  // namespace flame::host::pprof
