#pragma once

#include <optional>
#include <string>

namespace flame::agent::alloc {

struct Obstacle {
  std::string cause;  // It follows the program's name, as in "is linked statically".
  std::string remedy;
};

// Why LD_PRELOAD would not put the heap library in front of this ELF program's allocator, if this
// user ran it.
std::optional<Obstacle> obstacle_to_preloading(const std::string& path);

}  // namespace flame::agent::alloc
