#include "agent/record/preload/library_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/unique_fd.h"
#include "common/wire/heap_library.h"

namespace flame::agent::preload {
namespace {

// A program may give up its privileges, and then start another.
constexpr mode_t kReadableByAll = 0555;

// Nobody else may have written it, since it runs with the program's rights.
bool is_usable(const std::string& path) {
  const base::UniqueFd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || status.st_mode != (S_IFREG | kReadableByAll) ||
      status.st_uid != ::geteuid() || static_cast<size_t>(status.st_size) != kLibraryImage.size()) {
    return false;
  }
  // A mount with noexec refuses this, as it would refuse the loader.
  void* code = ::mmap(nullptr, status.st_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  if (code == MAP_FAILED) return false;
  const bool is_whole = kLibraryImage == std::string_view(static_cast<char*>(code), status.st_size);
  ::munmap(code, status.st_size);
  return is_whole;
}

bool write_library(const std::string& path) {
  std::string draft = path + ".XXXXXX";
  const base::UniqueFd file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return false;
  const bool is_written = ::write(file.get(), kLibraryImage.data(), kLibraryImage.size()) ==
                              static_cast<ssize_t>(kLibraryImage.size()) &&
                          ::fchmod(file.get(), kReadableByAll) == 0 && is_usable(draft) &&
                          ::rename(draft.c_str(), path.c_str()) == 0;
  if (!is_written) ::unlink(draft.c_str());
  return is_written;
}

}  // namespace

std::string library_name() {
  return std::string(wire::kHeapLibraryPrefix).append(kLibraryDigest) + '-';
}

std::string install_library(std::span<const std::string> directories) {
  std::string tried;
  for (const std::string& directory : directories) {
    // The loader splits its list at these, and looks for a relative path anew in each program.
    if (!directory.starts_with('/') || directory.find_first_of(" :") != std::string::npos) continue;
    std::string path = directory + '/' + library_name() + std::to_string(::geteuid()) + ".so";
    if (is_usable(path) || write_library(path)) return path;
    tried += (tried.empty() ? "" : ", ") + directory;
  }
  throw base::Error("cannot write the heap library, because none of " + tried +
                    " is writable and mounted without noexec; set TMPDIR to a directory that is");
}

std::string preload_list(const char* old_value) {
  // /dev/shm comes late because systemd empties it of a user's files at each logout.
  std::vector<std::string> directories = {"/run", "/tmp", "/dev/shm", "/var/tmp"};
  if (const char* own = std::getenv("TMPDIR")) directories.emplace_back(own);
  std::string list = install_library(directories);
  for (const std::string_view other : base::split(old_value != nullptr ? old_value : "", " :")) {
    if (!wire::is_heap_library(other)) list.append(":").append(other);
  }
  return list;
}

}  // namespace flame::agent::preload
