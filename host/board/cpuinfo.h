#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::host::board {

// One CPU's entry. A key is its letters and digits alone, in lower case ("cpupart"). Values are in
// lower case too, but for "modelname".
struct CpuinfoEntry {
  uint32_t id = 0;
  std::map<std::string, std::string, std::less<>> fields;

  // Empty where the entry has no such field.
  const std::string& operator[](std::string_view key) const;
  // Decimal, or hexadecimal after "0x".
  std::optional<uint64_t> number(std::string_view key) const;
  // For a field that lists words, such as Arm's features.
  bool lists(std::string_view key, std::string_view word) const;
};

struct Cpuinfo {
  std::vector<CpuinfoEntry> processors;  // By id; empty if the text has no dump.
  std::string model;                     // Of the board.
};

// Finds a dump among other text. Throws Error, naming `source`, for one that lacks its beginning
// and for two that disagree.
Cpuinfo parse_cpuinfo(std::string_view text, const std::string& source);

}  // namespace flame::host::board
