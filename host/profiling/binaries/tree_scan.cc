#include "host/profiling/binaries/tree_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <set>
#include <utility>

#include "common/base/unique_fd.h"
#include "host/profiling/binaries/elf_sections.h"
#include "host/support/user_dirs.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// The bulk of a build tree, not worth a look.
bool is_source_or_object(std::string_view name) {
  static constexpr std::array<std::string_view, 24> kExtensions = {
      ".o",   ".a",   ".d",     ".c",    ".cc",   ".cpp",  ".h",     ".hpp",
      ".rs",  ".py",  ".cmake", ".S",    ".os",   ".lo",   ".pyc",   ".cmd",
      ".txt", ".rst", ".dts",   ".dtsi", ".html", ".yaml", ".patch", ".po"};
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(kExtensions, name.substr(dot)) > 0;
}

// Reading a file of these may block, or have an effect.
bool is_kernel_directory(int directory) {
  struct statfs status {};
  return ::fstatfs(directory, &status) == 0 &&
         (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC ||
          status.f_type == DEBUGFS_MAGIC || status.f_type == TRACEFS_MAGIC);
}

// A board's root file system, or one package's share of it.
bool is_root_file_system(const ListedDirectory& directory) {
  return std::ranges::any_of(directory.entries, [](const ListedEntry& entry) {
    return entry.name == "usr" || entry.name == "etc" || entry.name == "var";
  });
}

bool is_absolute_link(int directory, const std::string& name) {
  char first = 0;
  return ::readlinkat(directory, name.c_str(), &first, 1) == 1 && first == '/';
}

// Nothing if the directory cannot be read.
std::optional<std::vector<ListedEntry>> list_directory(const std::string& path) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> directory(::opendir(path.c_str()), close);
  if (!directory) return std::nullopt;
  std::vector<std::string> names;
  for (errno = 0; const dirent* entry = ::readdir(directory.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || name == ".git") continue;
    if (entry->d_type != DT_REG || !is_source_or_object(name)) names.emplace_back(name);
  }
  if (errno != 0) return std::nullopt;
  std::ranges::sort(names);
  std::vector<ListedEntry> entries;
  entries.reserve(names.size());
  for (std::string& name : names) entries.push_back({std::move(name)});
  return entries;
}

class Scanner {
 public:
  Scanner(const fs::path& root, Symlinks symlinks, TreeListing& listing)
      : root_((root / "").string()),
        symlinks_(symlinks),
        earlier_(std::exchange(listing, {})),
        listing_(listing) {}

  ScanWork run() {
    // A link back up must not widen the search to everything around the tree.
    std::error_code error;
    for (fs::path above = fs::canonical(root_, error); above.has_relative_path();) {
      above = above.parent_path();
      pass_over(above);
    }
    // What boards supplied is not the user's own for lying under -s ~.
    if (const auto cache = support::cache_dir(); cache && !fs::equivalent(*cache, root_, error)) {
      pass_over(*cache);
    }
    while (!pending_.empty()) {
      const Pending next = std::move(pending_.front());
      pending_.pop_front();
      scan_directory(next);
    }
    work_.found_change |= !earlier_.empty();
    return work_;
  }

 private:
  struct Pending {
    std::string path;
    bool is_in_root_file_system = false;
  };

  void pass_over(const fs::path& directory) {
    struct stat status {};
    if (::stat(directory.c_str(), &status) == 0)
      directories_seen_.emplace(status.st_dev, status.st_ino);
  }

  // What changed just now could change again within one tick of the file system's clock. A program
  // can set the time of modification back, but not the time of change.
  Stamp stamp_of(const struct stat& status) const {
    const timespec& changed = status.st_ctim;
    const auto tick = changed.tv_nsec == 0 ? 2000ms : 20ms;
    if (changed.tv_sec * 1s + changed.tv_nsec * 1ns + tick > started_) return kNoStamp;
    const std::array<int64_t, 6> facts = {static_cast<int64_t>(status.st_ino),
                                          status.st_size,
                                          status.st_mtim.tv_sec,
                                          status.st_mtim.tv_nsec,
                                          changed.tv_sec,
                                          changed.tv_nsec};
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(facts.data()), sizeof facts});
  }

  void scan_directory(const Pending& place) {
    const base::UniqueFd fd(::open((root_ + place.path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat status {};
    if (!fd || ::fstat(fd.get(), &status) != 0 ||
        !directories_seen_.emplace(status.st_dev, status.st_ino).second ||
        is_kernel_directory(fd.get())) {
      return;
    }
    ListedDirectory& directory = listing_[place.path];
    if (auto earlier = earlier_.extract(place.path)) directory = std::move(earlier.mapped());
    if (const Stamp stamp = stamp_of(status); stamp == kNoStamp || stamp != directory.stamp) {
      list_again(place.path, stamp, directory);
    }
    const Pending here{place.path, place.is_in_root_file_system || is_root_file_system(directory)};
    // Backwards, since each subdirectory goes to the head of the queue.
    std::for_each(directory.entries.rbegin(), directory.entries.rend(),
                  [&](ListedEntry& entry) { scan_entry(fd.get(), here, entry); });
  }

  void list_again(const std::string& path, Stamp stamp, ListedDirectory& directory) {
    ++work_.directories_listed;
    work_.found_change = true;
    auto entries = list_directory(root_ + path);
    ListedDirectory earlier = std::exchange(directory, {});
    if (!entries) return;
    directory = {stamp, *std::move(entries)};
    for (ListedEntry& entry : earlier.entries) {
      const auto same =
          std::ranges::lower_bound(directory.entries, entry.name, {}, &ListedEntry::name);
      if (same != directory.entries.end() && same->name == entry.name) *same = std::move(entry);
    }
  }

  // In a root file system, an absolute link means a place on the board, not one here.
  bool may_follow(int directory, const Pending& here, const std::string& name) const {
    return symlinks_ == Symlinks::kFollow &&
           !(here.is_in_root_file_system && is_absolute_link(directory, name));
  }

  void scan_entry(int directory, const Pending& here, ListedEntry& entry) {
    const char* name = entry.name.c_str();
    struct stat status {};
    bool exists = ::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    const bool is_link = exists && S_ISLNK(status.st_mode);
    if (is_link) {
      exists =
          may_follow(directory, here, entry.name) && ::fstatat(directory, name, &status, 0) == 0;
    }
    if (exists && S_ISREG(status.st_mode) && !is_source_or_object(entry.name)) {
      scan_file(directory, status, entry);
      return;
    }
    work_.found_change |= entry.identity.has_value();
    entry.stamp = kNoStamp;
    entry.identity.reset();
    if (!exists || !S_ISDIR(status.st_mode)) return;
    // Links come last, so that a directory is known by its own path.
    pending_.insert(is_link ? pending_.end() : pending_.begin(),
                    {here.path + entry.name + '/', here.is_in_root_file_system});
  }

  void scan_file(int directory, const struct stat& status, ListedEntry& entry) {
    if (const Stamp stamp = stamp_of(status); stamp == kNoStamp || stamp != entry.stamp) {
      ++work_.files_read;
      work_.found_change = true;
      const base::UniqueFd fd(
          ::openat(directory, entry.name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
      entry.stamp = fd ? stamp : kNoStamp;
      entry.identity = fd ? identify_elf(fd.get(), entry.name) : std::nullopt;
    }
    entry.is_repeat =
        entry.identity && !files_seen_.emplace(status.st_dev, status.st_ino, entry.name).second;
  }

  std::string root_;
  Symlinks symlinks_;
  TreeListing earlier_;  // The directories not met again yet.
  TreeListing& listing_;
  std::chrono::nanoseconds started_ = std::chrono::system_clock::now().time_since_epoch();
  std::deque<Pending> pending_ = std::deque<Pending>(1);
  std::set<std::pair<dev_t, ino_t>> directories_seen_;
  std::set<std::tuple<dev_t, ino_t, std::string>> files_seen_;
  ScanWork work_;
};

}  // namespace

ScanWork scan_tree(const fs::path& root, Symlinks symlinks, TreeListing& listing) {
  return Scanner(root, symlinks, listing).run();
}

}  // namespace flame::host::binaries
