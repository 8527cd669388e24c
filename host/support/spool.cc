#include "host/support/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/error.h"

namespace flame::host::support {

Spool::Spool() {
  // Not /tmp, which is often in memory.
  const char* chosen = std::getenv("TMPDIR");
  directory_ = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  std::string path = directory_ + "/flamehost-XXXXXX";
  file_ = base::UniqueFd(::mkostemp(path.data(), O_CLOEXEC));
  if (!file_) fail();
  ::unlink(path.c_str());
}

void Spool::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written <= 0) fail();
    bytes.remove_prefix(written);
    size_ += written;
  }
}

std::string Spool::read(uint64_t offset, uint64_t bytes) const {
  if (offset >= size_) return {};
  std::string piece(std::min(bytes, size_ - offset), '\0');
  if (::pread(file_.get(), piece.data(), piece.size(), offset) != std::ssize(piece)) fail();
  return piece;
}

void Spool::fail() const {
  const base::Error cause =
      base::errno_error("cannot keep a working copy of the input in " + directory_);
  throw base::Error(std::string(cause.what()) + "; set TMPDIR to a directory with room for it");
}

}  // namespace flame::host::support
