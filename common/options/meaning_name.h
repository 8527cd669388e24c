#pragma once

#include <string>
#include <string_view>

#include "proto/event_meaning.pb.h"

namespace flame::options {

// A core event's name for -e, as in "l1d-load-misses". `meaning` must be valid.
inline std::string meaning_name(wire::Meaning meaning) {
  std::string name = wire::Meaning_Name(meaning).substr(std::string_view("MEANING_").size());
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == '_') c = '-';
  }
  return name;
}

}  // namespace flame::options
