#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace flame::net {

inline constexpr size_t kMinTokenLength = 16;

// The token in `text` as it is saved or pasted, whatever space and line ends surround it.
// Throws Error, naming `source`, if it is too short or there is more than one candidate.
std::string parse_token(std::string_view text, const std::string& source);

std::string read_token_file(const std::string& path);

// Empty unless other users can read or change that file.
std::string token_file_warning(const std::string& path);

// Removes FLAME_TOKEN from the environment, and so from process listings and child processes, and
// keeps it for given_token. Call it first in main.
void hide_token_variable();

// From `token_file` unless that is empty, else from FLAME_TOKEN.
std::optional<std::string> given_token(const std::string& token_file);

// Creates the missing directories, and leaves the file readable only by its owner.
void save_token_file(const std::string& path, std::string_view token);

std::string random_token();

}  // namespace flame::net
