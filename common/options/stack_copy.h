#pragma once

#include <cstdint>

namespace flame::options {

// Of --call-graph dwarf,BYTES.
inline constexpr uint32_t kDefaultStackCopyBytes = 32768;
inline constexpr uint32_t kMaxStackCopyBytes = 65528;

}  // namespace flame::options
