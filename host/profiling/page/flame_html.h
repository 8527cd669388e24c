#pragma once

#include <iosfwd>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

struct FlamePageOptions {
  std::string_view title;        // If empty, it is made from the profile's origin.
  std::string_view source_json;  // A PageSource's, for a panel of source lines.
  bool live = false;             // The page keeps asking the LiveServer that served it for more.
  std::string_view diff_json;    // Makes it compare two sides of the profile. It holds no "<".
};

// One page that needs nothing else.
void write_flame_html(std::ostream& out, const model::Profile& profile,
                      const model::Measure& shown_first, const FlamePageOptions& options = {});

}  // namespace flame::host::page
