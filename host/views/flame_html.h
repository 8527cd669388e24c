#pragma once

#include <iosfwd>
#include <string_view>

#include "host/profile/profile.h"

namespace flame {

// One page that needs nothing else. An empty title is made from the profile's origin.
void write_flame_html(std::ostream& out, const Profile& profile, const Measure& shown_first,
                      std::string_view title);

}  // namespace flame
