#pragma once

#include <optional>
#include <string>
#include <vector>

namespace flame {

// The word of `known` that `typed` is a misspelling or a prefix of.
std::optional<std::string> nearest_word(const std::string& typed,
                                        const std::vector<std::string>& known);

// The same, and it also knows perf's names for our commands.
std::optional<std::string> nearest_command(const std::string& typed,
                                           const std::vector<std::string>& known);

}  // namespace flame
