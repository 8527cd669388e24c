#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flame::base {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

// The pieces between any of `separators`, trimmed, without the empty ones.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = text.find_first_of(separators);
    if (const std::string_view piece = trimmed(text.substr(0, end)); !piece.empty()) {
      pieces.push_back(piece);
    }
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return pieces;
}

// "CPU 3", "CPUs 0-3,6"
inline std::string describe_cpus(const std::vector<uint32_t>& cpus) {
  std::string text = cpus.size() == 1 ? "CPU " : "CPUs ";
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    if (first > 0) text += ',';
    text += std::to_string(cpus[first]);
    if (last > first) text.append("-").append(std::to_string(cpus[last]));
  }
  return text;
}

}  // namespace flame::base
