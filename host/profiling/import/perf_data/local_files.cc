#include "host/profiling/import/perf_data/local_files.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <bit>
#include <tuple>

#include "common/base/unique_fd.h"
#include "host/profiling/binaries/board_paths.h"

namespace flame::host::perf_data {
namespace {

bool is_of_this_machine(const Description& description) {
  utsname here{};
  return uname(&here) == 0 && description.origin.hostname == here.nodename &&
         description.origin.kernel_release == here.release &&
         description.arch == arch::arch_of_kernel(here.machine);
}

// 0 where the file system does not say.
uint32_t generation_of(const std::filesystem::path& path) {
  const base::UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  long generation = 0;
  if (!file || ioctl(file.get(), FS_IOC_GETVERSION, &generation) != 0) return 0;
  return static_cast<uint32_t>(generation);
}

}  // namespace

LocalFiles::LocalFiles(const Description& description,
                       const std::optional<std::filesystem::path>& root)
    : root_(is_of_this_machine(description) ? root : std::nullopt), written_(description.written) {}

LocalFiles::File LocalFiles::find(const Mapping& mapping) const {
  if (!root_ || mapping.file.inode == 0) return {};
  const std::optional<std::filesystem::path> path = binaries::resolve_in_root(*root_, mapping.path);
  struct stat status {};
  if (!path || stat(path->c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};

  // On overlayfs and Btrfs, stat makes up a device, which is not the one that perf was told of.
  const bool is_on_device =
      major(status.st_dev) == 0 || status.st_dev == makedev(mapping.file.major, mapping.file.minor);
  const uint32_t generation = mapping.file.generation == 0 ? 0 : generation_of(*path);
  const bool is_newer = written_ && std::tie(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) >
                                        std::tie(written_->tv_sec, written_->tv_nsec);
  if (!is_on_device || status.st_ino != mapping.file.inode || is_newer ||
      (generation != 0 && generation != mapping.file.generation)) {
    return {Match::kChanged, *path};
  }
  return {written_ ? Match::kSame : Match::kLikely, *path};
}

std::string LocalFiles::vdso_image() const {
  const auto* header = std::bit_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (!root_ || header == nullptr) return "";
  // Its section headers come last.
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

}  // namespace flame::host::perf_data
