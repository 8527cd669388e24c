#include "host/profiling/binaries/cache_space.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "common/base/unique_fd.h"
#include "common/options/recording_options.h"
#include "host/support/user_dirs.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kDefaultCacheBytes = uint64_t{2} << 30;
// One listing serves a burst of writes, or their cost would be quadratic.
constexpr std::chrono::seconds kListingLife{2};

// A file, or a directory with nothing in it. Its time of modification is that of its last use.
struct CacheEntry {
  fs::path path;
  std::pair<time_t, long> used_at;
  uint64_t bytes = 0;
  bool is_directory = false;
};

std::optional<CacheEntry> cache_entry_at(const fs::path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  std::error_code error;
  const bool is_directory = S_ISDIR(status.st_mode);
  if (is_directory ? !fs::is_empty(path, error) : !S_ISREG(status.st_mode)) return std::nullopt;
  return CacheEntry{path,
                    {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                    static_cast<uint64_t>(status.st_size),
                    is_directory};
}

// Whether it is gone.
bool evict(const CacheEntry& entry) {
  // NFS gives an exclusive lock only to a writer.
  const int access = entry.is_directory ? O_RDONLY : O_RDWR;
  const base::UniqueFd fd(::open(entry.path.c_str(), access | O_CLOEXEC | O_NOFOLLOW));
  if (!fd && errno == ENOENT) return true;
  if (fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  const std::optional<CacheEntry> now = cache_entry_at(entry.path);
  return now && now->used_at == entry.used_at && ::remove(entry.path.c_str()) == 0;
}

// Another flamehost may remove any part meanwhile, which must not end the walk.
void list_cache_entries(const fs::path& directory, std::vector<CacheEntry>& entries) {
  std::error_code error;
  for (fs::directory_iterator next(directory, error), end; next != end; next.increment(error)) {
    if (std::optional<CacheEntry> entry = cache_entry_at(next->path())) {
      entries.push_back(*std::move(entry));
    } else if (fs::is_directory(next->symlink_status(error))) {
      list_cache_entries(next->path(), entries);
    }
  }
}

struct CacheSpace {
  std::mutex mutex;
  std::set<std::pair<dev_t, ino_t>> held;
  std::vector<base::UniqueFd> held_directories;
  std::vector<CacheEntry> evictable;  // The least recently used last.
  uint64_t used_bytes = 0;
  std::optional<std::chrono::steady_clock::time_point> listed_at;
};

CacheSpace& cache_space() {
  static CacheSpace space;
  return space;
}

}  // namespace

uint64_t cache_limit_bytes() {
  constexpr const char* kVariable = "FLAME_CACHE_SIZE";
  const char* text = std::getenv(kVariable);
  return text && *text != '\0' ? options::parse_size_bytes(kVariable, text) : kDefaultCacheBytes;
}

bool is_in_cache(const fs::path& path) {
  const std::optional<fs::path> given = support::cache_dir();
  if (!given) return false;
  std::error_code error;
  const fs::path cache = fs::canonical(*given, error);
  return !error && std::ranges::mismatch(cache, path).in1 == cache.end();
}

void hold_in_cache(const fs::path& path) {
  base::UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) return;
  ::flock(fd.get(), LOCK_SH | LOCK_NB);
  ::futimens(fd.get(), nullptr);
  CacheSpace& space = cache_space();
  const std::lock_guard lock(space.mutex);
  if (!space.held.emplace(status.st_dev, status.st_ino).second) return;
  // A mapping keeps the lock as a descriptor would, and there may be thousands.
  if (::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, fd.get(), 0) == MAP_FAILED) {
    space.held_directories.push_back(std::move(fd));
  }
}

void make_room_in_cache(uint64_t bytes) {
  const std::optional<fs::path> cache = support::cache_dir();
  if (!cache) return;
  const uint64_t limit_bytes = cache_limit_bytes();
  CacheSpace& space = cache_space();
  const std::lock_guard lock(space.mutex);
  if (!space.listed_at || std::chrono::steady_clock::now() - *space.listed_at > kListingLife) {
    space.evictable.clear();
    list_cache_entries(*cache, space.evictable);
    std::ranges::sort(space.evictable, std::greater(), &CacheEntry::used_at);
    space.used_bytes = 0;
    for (const CacheEntry& entry : space.evictable) space.used_bytes += entry.bytes;
    space.listed_at = std::chrono::steady_clock::now();
  }
  space.used_bytes += bytes;
  for (; space.used_bytes > limit_bytes && !space.evictable.empty(); space.evictable.pop_back()) {
    if (evict(space.evictable.back())) space.used_bytes -= space.evictable.back().bytes;
  }
}

}  // namespace flame::host::binaries
