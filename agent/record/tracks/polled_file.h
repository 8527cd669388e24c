#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/unique_fd.h"

namespace flame::agent::tracks {

// A file of /proc or /sys that stays open, since finding it costs more than reading it.
class PolledFile {
 public:
  explicit PolledFile(std::string path) : path_(std::move(path)) {}

  // Its start. Empty if it cannot be read, and then the next call opens it again.
  std::string_view read(std::span<char> buffer);
  std::optional<int64_t> read_number();
  void close() { fd_.reset(); }

 private:
  std::string path_;
  base::UniqueFd fd_;
};

}  // namespace flame::agent::tracks
