#pragma once

#include <string>
#include <string_view>

// For text that goes into a file which may be handed on. The terminal gets it as it is.
namespace flame::host::support {

// "ssh://board" for "ssh://alice@board", and likewise for every URL in `text`.
std::string without_logins(std::string_view text);

// Also has "~" for the user's home directory, wherever a path starts with it.
std::string shareable_text(std::string_view text);

// Also drops what a warning quotes of a command line or of a line of the input.
std::string shareable_warning(std::string_view code, std::string_view text);

}  // namespace flame::host::support
