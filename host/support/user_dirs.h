#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace flame::host::support {

inline std::optional<std::filesystem::path> user_dir(const char* variable, const char* under_home) {
  if (const char* base = std::getenv(variable); base && *base) {
    return std::filesystem::path(base) / "flamehost";
  }
  if (const char* home = std::getenv("HOME"); home && *home) {
    return std::filesystem::path(home) / under_home / "flamehost";
  }
  return std::nullopt;
}

// flamehost's directories under XDG_CACHE_HOME and XDG_CONFIG_HOME. Nothing for a user with no
// home.
inline std::optional<std::filesystem::path> cache_dir() {
  return user_dir("XDG_CACHE_HOME", ".cache");
}

inline std::optional<std::filesystem::path> config_dir() {
  return user_dir("XDG_CONFIG_HOME", ".config");
}

}  // namespace flame::host::support
