#include "host/profiling/binaries/checked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "host/profiling/binaries/cache_space.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

std::string trailer_for(std::string_view content) {
  const uint32_t crc = crc32_of(content);
  return {reinterpret_cast<const char*>(&crc), sizeof crc};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

uint32_t crc32_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

int make_private_directories(const fs::path& directory) {
  int failure = 0;
  fs::path prefix;
  for (const fs::path& part : directory) {
    prefix /= part;
    if (::mkdir(prefix.c_str(), S_IRWXU) != 0 && errno != EEXIST && failure == 0) failure = errno;
  }
  return failure;
}

void write_checked_file(const fs::path& path, std::string_view content,
                        const std::string& failure) {
  make_room_in_cache(content.size() + sizeof(uint32_t));
  const int directory_failure = make_private_directories(path.parent_path());
  std::string temporary = path.string() + ".XXXXXX";
  const base::UniqueFd fd(::mkostemp(temporary.data(), O_CLOEXEC));  // Mode 0600.
  if (fd) ::flock(fd.get(), LOCK_SH | LOCK_NB);  // Or it could be evicted half written.
  if (fd && write_all(fd.get(), content) && write_all(fd.get(), trailer_for(content)) &&
      ::rename(temporary.c_str(), path.c_str()) == 0) {
    return hold_in_cache(path);
  }
  const int cause = errno == ENOENT && directory_failure != 0 ? directory_failure : errno;
  if (fd) ::unlink(temporary.c_str());
  throw base::errno_error(failure, cause);
}

std::optional<std::string_view> checked_content(std::string_view file) {
  if (file.size() < sizeof(uint32_t)) return std::nullopt;
  const std::string_view content = file.substr(0, file.size() - sizeof(uint32_t));
  if (!file.ends_with(trailer_for(content))) return std::nullopt;
  return content;
}

}  // namespace flame::host::binaries
