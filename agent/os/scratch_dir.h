#pragma once

#include <cstdint>
#include <string>

#include "common/base/unique_fd.h"

namespace flame::agent::os {

// Where one test keeps its files. They are unlinked, so not even SIGKILL leaves one behind.
class ScratchDir {
 public:
  // Uses `parent` or, if that is empty, the first writable of /var/tmp, the working directory and
  // /tmp, preferring one that is not in RAM. Throws Error, which names --dir.
  explicit ScratchDir(const std::string& parent);

  const std::string& parent() const { return parent_; }
  bool is_ram() const;
  // How much may be written while leaving the board space for its own work.
  uint64_t spare_bytes() const;
  // Empty, and open for reading and writing. Throws Error.
  base::UniqueFd make_file() const;

 private:
  bool settle_in(const std::string& parent);

  std::string parent_;
};

}  // namespace flame::agent::os
