#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace flame::host::support {

// An input is a path, or "-" for standard input.
std::string input_name(const std::string& input);

// Throws Error, also if there is nothing in it.
void read_input_in_pieces(const std::string& input,
                          const std::function<void(std::string_view)>& on_piece);

// Leaves the rest unread. Throws Error, also if there is nothing in it.
std::string read_input_start(const std::string& input, size_t max_bytes);

// For logs, dumps and results, which are small. Throws Error, also above 64 MiB.
std::string read_input(const std::string& input);

}  // namespace flame::host::support
