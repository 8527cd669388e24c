#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a function's name may have added to it, and how to take that off again.
namespace flame::host::model {

// "parse(int) (net.c)". The last two parts are mostly empty.
struct ShownName {
  std::string name;
  std::string parameters;  // "(int) const"
  std::string place;       // A module, or the end of a file's path with perhaps a line.

  std::string text() const;
};

ShownName split_name(std::string_view text);

// For code that several functions share: "checksum_rx or checksum_tx".
std::string name_of_shared_code(std::vector<std::string> names);

// The text itself, and then each function in it, with and without its place and parameters. A user
// may ask for it by any of these.
std::vector<std::string> names_within(std::string_view text);

}  // namespace flame::host::model
