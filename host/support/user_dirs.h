#pragma once

#include <filesystem>
#include <optional>

namespace flame {

// flamehost's folders under XDG_CACHE_HOME and XDG_CONFIG_HOME. Nothing for a user with no home.
std::optional<std::filesystem::path> cache_dir();
std::optional<std::filesystem::path> config_dir();

}  // namespace flame
