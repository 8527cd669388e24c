#pragma once

#include <string_view>

namespace flame::options {

struct EventAlias {
  std::string_view alias;
  std::string_view name;
};

// perf's aliases. -e and --view accept them; a recording holds the canonical name.
inline constexpr EventAlias kEventAliases[] = {
    {"cpu-cycles", "cycles"},
    {"branch-instructions", "branches"},
    {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"idle-cycles-backend", "stalled-cycles-backend"},
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"migrations", "cpu-migrations"},
};

constexpr std::string_view without_alias(std::string_view event) {
  for (const EventAlias& entry : kEventAliases) {
    if (entry.alias == event) return entry.name;
  }
  return event;
}

}  // namespace flame::options
