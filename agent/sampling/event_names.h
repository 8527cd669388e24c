#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace flame {

struct EventSpec {
  std::string name;  // Without modifiers.
  uint32_t type = 0;
  uint64_t config = 0;
  bool user = true;
  bool kernel = true;

  bool is_clock() const;
  // True of the hardware events that any running code causes, so that a busy loop can test them.
  bool counts_any_code() const;
};

// perf's generic hardware and software names, or rNNN, then :u or :k. Throws Error.
EventSpec parse_event(std::string_view text);

}  // namespace flame
