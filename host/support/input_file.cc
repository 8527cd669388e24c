#include "host/support/input_file.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace flame::host::support {

namespace {

void read_while(const std::string& input, const std::function<bool(std::string_view)>& wants_more) {
  const base::UniqueFd file(input == "-" ? dup(STDIN_FILENO)
                                         : open(input.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw base::errno_error("cannot open " + input_name(input));
  std::string buffer(1 << 18, '\0');
  for (bool first = true;; first = false) {
    const ssize_t bytes = read(file.get(), buffer.data(), buffer.size());
    if (bytes < 0) throw base::errno_error("cannot read " + input_name(input));
    if (bytes == 0 && first) throw base::Error(input_name(input) + " is empty");
    if (bytes == 0 || !wants_more({buffer.data(), static_cast<size_t>(bytes)})) return;
  }
}

}  // namespace

std::string input_name(const std::string& input) {
  return input == "-" ? "standard input" : input;
}

void read_input_in_pieces(const std::string& input,
                          const std::function<void(std::string_view)>& on_piece) {
  read_while(input, [&](std::string_view piece) {
    on_piece(piece);
    return true;
  });
}

std::string read_input_start(const std::string& input, size_t max_bytes) {
  std::string bytes;
  read_while(input, [&](std::string_view piece) {
    bytes += piece.substr(0, max_bytes - bytes.size());
    return bytes.size() < max_bytes;
  });
  return bytes;
}

std::string read_input(const std::string& input) {
  constexpr size_t kMaxBytes = 64 << 20;
  std::string bytes = read_input_start(input, kMaxBytes + 1);
  if (bytes.size() > kMaxBytes) {
    throw base::Error(input_name(input) + " is over 64 MiB, far more than a log; check the name");
  }
  return bytes;
}

}  // namespace flame::host::support
