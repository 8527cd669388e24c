#pragma once

#include <optional>
#include <string>

namespace flame {

// "1200", "1200MHz" or "1.2GHz"; nothing for "". Throws UsageError.
std::optional<double> parse_mhz(const std::string& text);

}  // namespace flame
