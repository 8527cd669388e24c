#include "agent/record/tracks/polled_file.h"

#include <fcntl.h>

#include <array>

#include "agent/os/descriptors.h"
#include "common/base/numbers.h"

namespace flame::agent::tracks {

std::string_view PolledFile::read(std::span<char> buffer) {
  const bool is_new = !fd_;
  if (is_new) fd_.reset(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t bytes = fd_ ? ::pread(fd_.get(), buffer.data(), buffer.size(), 0) : -1;
  if (bytes < 0 || (is_new && !os::may_hold(fd_))) close();
  return {buffer.data(), bytes > 0 ? static_cast<size_t>(bytes) : 0};
}

std::optional<int64_t> PolledFile::read_number() {
  std::array<char, 32> buffer;
  const std::string_view text = read(buffer);
  return base::parse_number<int64_t>(text.substr(0, text.find('\n')));
}

}  // namespace flame::agent::tracks
