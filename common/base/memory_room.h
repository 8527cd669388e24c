#pragma once

#include <cstdint>
#include <string>

namespace flame::base {

// Each is the least of the machine's, this process's control group's, and those of groups above it.
struct MemoryRoom {
  uint64_t total_bytes = UINT64_MAX;
  uint64_t available_bytes = UINT64_MAX;
};

// `root` stands before /proc and /sys.
MemoryRoom memory_room(const std::string& root = "");

enum class InRam { kNo, kPerhaps, kYes };

// Whether files written at `path`, which must exist, take memory that cannot be reclaimed.
InRam is_in_ram(const std::string& path);

}  // namespace flame::base
