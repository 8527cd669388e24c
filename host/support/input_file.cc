#include "host/support/input_file.h"

#include <fcntl.h>

#include "proto/error.h"
#include "proto/unique_fd.h"

namespace flame {

std::string input_name(const std::string& input) {
  return input == "-" ? "standard input" : input;
}

void read_input_in_pieces(const std::string& input,
                          const std::function<void(std::string_view)>& on_piece) {
  const UniqueFd file(input == "-" ? dup(STDIN_FILENO) : open(input.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw errno_error("cannot open " + input_name(input));
  std::string buffer(1 << 18, '\0');
  for (bool first = true;; first = false) {
    const ssize_t bytes = read(file.get(), buffer.data(), buffer.size());
    if (bytes < 0) throw errno_error("cannot read " + input_name(input));
    if (bytes == 0 && first) throw Error(input_name(input) + " is empty");
    if (bytes == 0) return;
    on_piece({buffer.data(), static_cast<size_t>(bytes)});
  }
}

std::string read_input(const std::string& input) {
  constexpr size_t kMaxBytes = 64 << 20;
  std::string bytes;
  read_input_in_pieces(input, [&](std::string_view piece) {
    bytes += piece;
    if (bytes.size() > kMaxBytes) {
      throw Error(input_name(input) + " is over 64 MiB, far more than a log; check the name");
    }
  });
  return bytes;
}

}  // namespace flame
