#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The records of glibc's <sys/gmon_out.h>. Addresses are link addresses.
namespace flame::host::gmon {

inline constexpr std::string_view kMagic = "gmon";

// Clock ticks, by the address at which each found the program, in bins of equal width.
struct Histogram {
  uint64_t low = 0;
  uint64_t high = 0;
  uint32_t rate_hz = 0;
  std::vector<uint16_t> bins;
};

struct Arc {
  uint64_t from = 0;  // The return address, rounded down.
  uint64_t to = 0;    // Just inside the callee.
  uint32_t count = 0;
};

struct File {
  size_t address_bytes = 0;
  std::vector<Histogram> histograms;  // At least one, and all of one rate.
  std::vector<Arc> arcs;
};

// Throws Error, naming `source`, for another version or byte order.
void check_start(const std::string& source, std::string_view start);

// Throws Error, naming `source`.
File parse(const std::string& source, std::string_view bytes);

}  // namespace flame::host::gmon
