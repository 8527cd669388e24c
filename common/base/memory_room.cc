#include "common/base/memory_room.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <optional>

#include "common/base/numbers.h"
#include "common/base/strings.h"
#include "common/base/unique_fd.h"

namespace flame::base {
namespace {

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* throttle;
  const char* usage;
  const char* reclaimable_key;
};
constexpr CgroupFiles kCgroup2{"/sys/fs/cgroup", "/memory.max", "/memory.high", "/memory.current",
                               "inactive_file"};
constexpr CgroupFiles kCgroup1{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", nullptr,
                               "/memory.usage_in_bytes", "total_inactive_file"};
// Version 1 gives about 2^63 for a group without a limit.
constexpr uint64_t kNoLimit = uint64_t{1} << 60;

// The kernel gives each of these files in one read.
std::string kernel_text(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(4096, '\0');
  text.resize(file ? std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0) : 0);
  return text;
}

std::optional<uint64_t> number_in(const std::string& path) {
  return parse_number<uint64_t>(trimmed(kernel_text(path)));
}

std::optional<uint64_t> value_of(std::string_view key, const std::vector<std::string_view>& words) {
  const auto found = std::ranges::find(words, key);
  return words.end() - found < 2 ? std::nullopt : parse_number<uint64_t>(found[1]);
}

MemoryRoom machine_room(const std::string& root) {
  const std::string text = kernel_text(root + "/proc/meminfo");
  const std::vector<std::string_view> words = split(text, " \n");
  MemoryRoom room;
  if (const auto kib = value_of("MemTotal:", words)) room.total_bytes = *kib << 10;
  if (const auto kib = value_of("MemAvailable:", words)) room.available_bytes = *kib << 10;
  return room;
}

void narrow_to_group(MemoryRoom& room, const std::string& directory, const CgroupFiles& files) {
  uint64_t limit = number_in(directory + files.limit).value_or(kNoLimit);
  if (files.throttle != nullptr) {
    limit = std::min(limit, number_in(directory + files.throttle).value_or(kNoLimit));
  }
  if (limit >= kNoLimit) return;
  const std::string stat = kernel_text(directory + "/memory.stat");
  uint64_t used = number_in(directory + files.usage).value_or(0);
  used -= std::min(used, value_of(files.reclaimable_key, split(stat, " \n")).value_or(0));
  room.total_bytes = std::min(room.total_bytes, limit);
  room.available_bytes = std::min(room.available_bytes, limit - std::min(limit, used));
}

// A read-only root is often made writable by an overlay in RAM. An overlay hides the kind of its
// upper layer, but gives its figures. Flash file systems count no inodes, and tmpfs, which can be
// given more than the memory, holds back no blocks as those of disks do.
bool may_be_overlay_in_ram(const struct statfs& system) {
  struct sysinfo machine {};
  if (system.f_type != OVERLAYFS_SUPER_MAGIC || ::sysinfo(&machine) != 0) return false;
  if (system.f_blocks != 0 && system.f_files == 0) return false;
  const uint64_t times_memory = system.f_bfree == system.f_bavail ? 4 : 1;
  return uint64_t{system.f_blocks} * system.f_frsize <=
         times_memory * machine.totalram * machine.mem_unit;
}

}  // namespace

MemoryRoom memory_room(const std::string& root) {
  MemoryRoom room = machine_room(root);
  const std::string groups = kernel_text(root + "/proc/self/cgroup");
  for (const std::string_view line : split(groups, "\n")) {
    const size_t path_start = line.find(":/");
    if (path_start == std::string_view::npos) continue;
    const bool unified = line.starts_with("0::");
    if (!unified && std::ranges::count(split(line.substr(0, path_start), ":,"), "memory") == 0) {
      continue;
    }
    const CgroupFiles& files = unified ? kCgroup2 : kCgroup1;
    for (std::string group(line.substr(path_start + 1));; group.erase(group.rfind('/'))) {
      narrow_to_group(room, root + files.mount + group, files);
      if (group.empty()) break;
    }
  }
  return room;
}

InRam is_in_ram(const std::string& path) {
  struct statfs system {};
  struct stat file {};
  if (::statfs(path.c_str(), &system) != 0 || ::stat(path.c_str(), &file) != 0) return InRam::kNo;
  const auto type = static_cast<uint32_t>(system.f_type);
  const std::string zram_only = "/sys/dev/block/" + std::to_string(major(file.st_dev)) + ":" +
                                std::to_string(minor(file.st_dev)) + "/comp_algorithm";
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || major(file.st_dev) == RAMDISK_MAJOR ||
      ::access(zram_only.c_str(), F_OK) == 0) {
    return InRam::kYes;
  }
  return may_be_overlay_in_ram(system) ? InRam::kPerhaps : InRam::kNo;
}

}  // namespace flame::base
