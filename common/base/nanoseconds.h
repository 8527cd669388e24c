#pragma once

#include <cstdint>

namespace flame::base {

inline constexpr uint64_t kNsPerUs = 1000;
inline constexpr uint64_t kNsPerMs = 1'000'000;
inline constexpr uint64_t kNsPerSecond = 1'000'000'000;

constexpr double to_seconds(uint64_t ns) {
  return static_cast<double>(ns) / kNsPerSecond;
}

}  // namespace flame::base
