#include "agent/os/scratch_dir.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>

#include "agent/os/system.h"
#include "common/probes/load_errors.h"

namespace flame::agent::os {
namespace {

constexpr const char* kWayOut = "; name a writable directory with --dir";
constexpr uint64_t kReservedBytes = 4 << 20;

bool is_in_ram(const std::string& path) {
  struct statfs system {};
  struct stat directory {};
  if (::statfs(path.c_str(), &system) != 0 || ::stat(path.c_str(), &directory) != 0) return false;
  const auto type = static_cast<uint32_t>(system.f_type);
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || major(directory.st_dev) == RAMDISK_MAJOR) {
    return true;
  }
  const std::string zram_only = "/sys/dev/block/" + std::to_string(major(directory.st_dev)) + ":" +
                                std::to_string(minor(directory.st_dev)) + "/comp_algorithm";
  return ::access(zram_only.c_str(), F_OK) == 0;
}

// A read-only root is often made writable by an overlay in RAM. An overlay hides the kind of its
// upper layer, but gives its size.
bool may_be_overlay_in_ram(const struct statfs& system) {
  struct sysinfo board {};
  return system.f_type == OVERLAYFS_SUPER_MAGIC && ::sysinfo(&board) == 0 &&
         uint64_t{system.f_blocks} * system.f_frsize <= uint64_t{board.totalram} * board.mem_unit;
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
  if (is_ram() || may_be_overlay_in_ram(system)) {
    // ramfs, and tmpfs with no limit, give no size at all.
    const uint64_t memory = available_memory_bytes() / 2;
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
