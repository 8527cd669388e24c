#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/unique_fd.h"

namespace flame::host::support {

// An unlinked temporary file, for an input whose end is needed first and that may not fit in
// memory. Each call throws Error on a disk error.
class Spool {
 public:
  Spool();

  void append(std::string_view bytes);
  uint64_t size() const { return size_; }
  // Shorter where the file ends first.
  std::string read(uint64_t offset, uint64_t bytes) const;

 private:
  [[noreturn]] void fail() const;

  std::string directory_;
  base::UniqueFd file_;
  uint64_t size_ = 0;
};

}  // namespace flame::host::support
