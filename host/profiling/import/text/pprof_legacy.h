#pragma once

#include <string>
#include <string_view>

namespace flame::host::text {

// Throws Error, naming the form and how to convert it, if an input starts as one of pprof's legacy
// profiles or printed reports. Lines of those end in numbers, and so would pass for folded stacks.
void refuse_legacy_pprof(std::string_view start, const std::string& source);

}  // namespace flame::host::text
