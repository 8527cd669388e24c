#pragma once

#include <string_view>

namespace flame::wire {

// How the name of the library that the agent preloads begins.
inline constexpr std::string_view kHeapLibraryPrefix = "flameheap-";

inline bool is_heap_library(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with(kHeapLibraryPrefix);
}

}  // namespace flame::wire
