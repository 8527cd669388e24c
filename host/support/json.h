#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace flame::host::support {

using Json = nlohmann::ordered_json;

inline constexpr int kOneLine = -1;

// In ASCII, so that no name can control the terminal that shows it.
inline std::string json_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace flame::host::support
