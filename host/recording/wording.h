#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace flame {

// "12 samples (3.4%)"
inline std::string count_and_share(uint64_t count, uint64_t total, std::string_view noun) {
  const double percent = 100.0 * static_cast<double>(count) / static_cast<double>(total);
  return fmt::format("{} {}{} ({})", count, noun, count == 1 ? "" : "s",
                     percent < 0.1 ? "under 0.1%" : fmt::format("{:.1f}%", percent));
}

}  // namespace flame
