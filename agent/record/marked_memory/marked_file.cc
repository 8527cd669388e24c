#include "agent/record/marked_memory/marked_file.h"

#include <fcntl.h>
#include <flame_span.h>
#include <sys/stat.h>

#include <array>
#include <cinttypes>
#include <cstdio>

#include "agent/os/system.h"

namespace flame::agent::marked_memory {
namespace {

std::optional<uint64_t> mount_of(const base::UniqueFd& file) {
  return os::number_after("mnt_id:", "/proc/self/fdinfo/" + std::to_string(file.get()));
}

// It asks nothing of the file's own file system, which may be one that never answers.
bool is_memfd(const base::UniqueFd& file) {
  static const std::optional<uint64_t> memfd_mount = [] {
    constexpr unsigned kNoExecSeal = 8;  // From Linux 6.3, which complains without it.
    base::UniqueFd own(::memfd_create("flameagent", MFD_CLOEXEC | kNoExecSeal));
    if (!own) own.reset(::memfd_create("flameagent", MFD_CLOEXEC));
    return mount_of(own);
  }();
  return file && memfd_mount && mount_of(file) == memfd_mount;
}

}  // namespace

bool is_named(const target::CodeMapping& marker, std::string_view name) {
  return target::without_deleted_mark(marker.path) == std::string("/memfd:").append(name);
}

base::UniqueFd reopen(const base::UniqueFd& place, const target::CodeMapping& marker,
                      size_t bytes) {
  if (!is_memfd(place)) return {};
  const std::string again = "/proc/self/fd/" + std::to_string(place.get());
  base::UniqueFd file(::open(again.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  // The seal first: the size may change until it is set.
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &status) != 0 ||
      status.st_ino != marker.inode || static_cast<uint64_t>(status.st_size) != bytes) {
    return {};
  }
  return file;
}

base::UniqueFd open_in_process(const target::CodeMapping& marker, size_t bytes) {
  const uint64_t first_offset = (bytes | (FLAME_SPAN_MARKER_ALIGNMENT_ - 1)) + 1;
  const uint64_t descriptor = (marker.file_offset - first_offset) / FLAME_SPAN_MARKER_STEP_;
  // Only root may take the second way, which still works if the program has closed the descriptor.
  std::array<char, 64> mapped{};
  std::snprintf(mapped.data(), mapped.size(), "map_files/%" PRIx64 "-%" PRIx64, marker.start,
                marker.start + marker.length);
  for (const std::string& name : {"fd/" + std::to_string(descriptor), std::string(mapped.data())}) {
    for (const pid_t task : {marker.pid, marker.tid}) {
      const base::UniqueFd place(::open(target::proc_path(task, name).c_str(), O_PATH | O_CLOEXEC));
      if (base::UniqueFd file = reopen(place, marker, bytes)) return file;
    }
  }
  return {};
}

void* map_bytes(const base::UniqueFd& file, size_t bytes) {
  void* address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return nullptr;
  ::madvise(address, bytes, MADV_DONTFORK);
  return address;
}

}  // namespace flame::agent::marked_memory
