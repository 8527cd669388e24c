#include "agent/os/scratch_dir.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>

#include "agent/os/system.h"
#include "common/base/memory_room.h"
#include "common/probes/load_errors.h"

namespace flame::agent::os {
namespace {

constexpr const char* kWayOut = "; name a writable directory with --dir";
constexpr uint64_t kReservedBytes = 4 << 20;

bool is_in_ram(const std::string& path) {
  return base::is_in_ram(path) == base::InRam::kYes;
}

// Leaves errno set on failure. On FAT and a few others, a file has to start with a name.
base::UniqueFd nameless_file_in(const std::string& directory) {
  base::UniqueFd file(::open(directory.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file) return file;
  std::string name = directory + "/flameagent-XXXXXX";
  file.reset(::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

}  // namespace

ScratchDir::ScratchDir(const std::string& parent) {
  if (!parent.empty()) {
    if (settle_in(parent)) return;
    throw base::Error(base::errno_error("cannot make a file in " + parent).what() +
                      std::string(kWayOut));
  }
  for (const bool ram : {false, true}) {
    for (const char* place : {"/var/tmp", ".", "/tmp"}) {
      if (is_in_ram(place) == ram && settle_in(place)) return;
    }
  }
  throw flame::probes::NoStorageError(
      std::string("none of /var/tmp, the working directory and /tmp can be written") + kWayOut);
}

bool ScratchDir::settle_in(const std::string& parent) {
  parent_ = parent;
  return static_cast<bool>(nameless_file_in(parent));
}

bool ScratchDir::is_ram() const {
  return is_in_ram(parent_);
}

uint64_t ScratchDir::spare_bytes() const {
  struct statfs system {};
  if (::statfs(parent_.c_str(), &system) != 0) {
    throw base::errno_error("cannot tell how much is free in " + parent_);
  }
  uint64_t bytes = uint64_t{system.f_bavail} * system.f_frsize;
  if (base::is_in_ram(parent_) != base::InRam::kNo) {
    // ramfs, and tmpfs with no limit, give no size at all.
    const uint64_t memory =
        std::min(available_memory_bytes(), base::memory_room().available_bytes) / 2;
    bytes = system.f_blocks == 0 ? memory : std::min(bytes, memory);
  }
  return bytes - std::min(bytes, std::max(bytes / 10, kReservedBytes));
}

base::UniqueFd ScratchDir::make_file() const {
  base::UniqueFd file = nameless_file_in(parent_);
  if (!file) throw base::errno_error("cannot make a file in " + parent_);
  return file;
}

}  // namespace flame::agent::os
