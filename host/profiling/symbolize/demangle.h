#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace flame::host::symbolize {

inline bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_R");
}

// "parse" for parse.cold and parse.constprop.0.
inline std::string_view stem_of(std::string_view symbol) {
  return symbol.substr(0, symbol.find('.'));
}

// A C++ or Rust name without parameters, clone suffix or hash. Nothing if it is not mangled.
std::optional<std::string> demangle(const std::string& symbol);

// What demangle() leaves off a C++ function: "(char const*) const". Empty for any other symbol.
std::string demangled_parameters(std::string_view symbol);

// Whether a mangled name is that of a static function, or of one in an anonymous namespace.
bool has_internal_linkage(std::string_view symbol);

}  // namespace flame::host::symbolize
