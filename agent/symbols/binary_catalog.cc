#include "agent/symbols/binary_catalog.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>

#include "agent/os/descriptors.h"
#include "agent/os/system.h"
#include "common/base/elf_identity.h"
#include "common/base/error.h"

namespace flame::agent::symbols {
namespace {

// Later files are reopened by path, so that a long recording cannot use up the descriptors.
constexpr size_t kMaxHeldFiles = 512;
constexpr size_t kMaxParents = 1024;
constexpr size_t kMaxAncestors = 8;
// A slow board hashes this in a quarter of a minute, and anyone can make a larger sparse file.
constexpr uint64_t kMaxHashedMebibytes = 256;

// Only the time between then and now counts: boards without a clock have files from the future.
bool is_since(const timespec& file_time, uint64_t time_ns) {
  const uint64_t passed_ns = os::now_ns() - time_ns;
  const uint64_t wall_ns = os::now_ns(CLOCK_REALTIME);
  return os::to_ns(file_time) <= wall_ns && wall_ns - os::to_ns(file_time) < passed_ns;
}

uint64_t changed_ns_of(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 ? os::to_ns(status.st_ctim) : 0;
}

// kIfInUse: the inode number matches, but the inode has changed since. Deletion does that,
// but so does an overwrite that keeps the time, and so does a new file that reuses the number.
enum class Match { kNo, kIfStillMapped, kIfInUse, kYes };

Match match_with(int fd, const target::CodeMapping& mapping) {
  struct stat status {};
  struct statfs file_system {};
  if (::fstat(fd, &status) != 0 || ::fstatfs(fd, &file_system) != 0) return Match::kNo;
  if (is_since(status.st_mtim, mapping.time_ns)) return Match::kNo;
  const Match if_same = is_since(status.st_ctim, mapping.time_ns) ? Match::kIfInUse : Match::kYes;
  if (file_system.f_type == OVERLAYFS_SUPER_MAGIC) {
    // A mapping may give the underlying inode. stat adds the layer in the high bits, and after a
    // copy-up gives another number altogether.
    const bool same = static_cast<uint32_t>(status.st_ino) == static_cast<uint32_t>(mapping.inode);
    return same ? if_same : Match::kIfStillMapped;
  }
  // Btrfs gives stat a made-up device for each subvolume. Each tmpfs counts its inodes from 1, and
  // so do those without blocks, such as sysfs, whose files may act when they are read.
  const bool device_may_differ =
      major(status.st_dev) == 0 && file_system.f_type != TMPFS_MAGIC && file_system.f_blocks != 0;
  const bool same =
      status.st_ino == mapping.inode && (status.st_dev == mapping.device || device_may_differ);
  return same ? if_same : Match::kNo;
}

// If not, the process may since have entered a container, where the path means another file.
bool is_still_mapped(const target::CodeMapping& mapping) {
  return std::ranges::any_of(
      target::all_mappings(mapping.pid), [&](const target::CodeMapping& now) {
        return now.start == mapping.start && os::base_name(now.path) == os::base_name(mapping.path);
      });
}

struct OpenedFile {
  base::UniqueFd file;
  std::string place;
  std::string problem;  // Where there is no file.
};

// A process that has exited has no root, but most likely had that of one of its ancestors.
OpenedFile open_mapped_file(const target::CodeMapping& mapping,
                            const std::vector<pid_t>& ancestors) {
  std::array<char, 64> range{};
  std::snprintf(range.data(), range.size(), "map_files/%" PRIx64 "-%" PRIx64, mapping.start,
                mapping.start + mapping.length);
  std::vector<std::string> places = {target::proc_path(mapping.tid, range.data()),
                                     target::proc_path(mapping.tid, "root" + mapping.path)};
  const size_t own_places = places.size();
  for (const pid_t pid : ancestors) places.push_back(target::proc_path(pid, "root" + mapping.path));
  places.push_back(mapping.path);

  std::string problem;
  for (size_t i = 0; i < places.size(); ++i) {
    // The process can redirect the path, so the file is verified before it is really opened.
    const base::UniqueFd found = target::find_regular_file(places[i]);
    problem = found ? "it was replaced after it was mapped" : std::strerror(errno);
    const Match match = found ? match_with(found.get(), mapping) : Match::kNo;
    const bool is_sure = match == Match::kYes || (match == Match::kIfInUse && i == 0);
    if (!is_sure && (match == Match::kNo || i >= own_places || !is_still_mapped(mapping))) continue;
    if (base::UniqueFd file = target::open_for_reading(found)) return {std::move(file), places[i]};
    problem = std::strerror(errno);
  }
  return {.problem = problem};
}

bool is_too_large_to_hash(const base::ElfIdentity& identity) {
  uint64_t left_bytes = kMaxHashedMebibytes << 20;
  for (const base::LoadSegment& segment : identity.segments) {
    if (segment.file_bytes > left_bytes) return true;
    left_bytes -= segment.file_bytes;
  }
  return false;
}

base::ReadAt yielding_reader(int fd, const std::function<void()>& meanwhile) {
  return [read = base::read_from_fd(fd), &meanwhile](uint64_t offset, void* out, size_t bytes) {
    if (meanwhile) meanwhile();
    return read(offset, out, bytes);
  };
}

void describe_elf(const base::ReadAt& read, uint64_t file_bytes, wire::Binary& binary) {
  const std::optional<base::ElfIdentity> identity = base::read_elf_identity(read);
  if (!identity) return binary.set_unreadable_reason("it is not an ELF file");
  if (identity->build_id.empty() && is_too_large_to_hash(*identity)) {
    return binary.set_unreadable_reason("it has no build id, and over " +
                                        std::to_string(kMaxHashedMebibytes) + " MiB to hash");
  }
  binary.set_arch(static_cast<wire::Arch>(identity->arch));
  binary.set_file_bytes(file_bytes);
  binary.set_build_id(identity->build_id);
  if (identity->build_id.empty()) binary.set_code_hash(base::read_code_hash(read));
  for (const base::LoadSegment& load : identity->segments) {
    wire::Segment* segment = binary.add_segments();
    segment->set_file_offset(load.file_offset);
    segment->set_file_bytes(load.file_bytes);
    segment->set_link_address(load.link_address);
    segment->set_executable(load.executable);
  }
}

// Drops again the pages of a range that reading it brings into the page cache.
class PageCacheGuard {
 public:
  PageCacheGuard(int fd, uint64_t offset, size_t bytes)
      : fd_(fd), start_(static_cast<off_t>(offset - offset % page_bytes_)) {
    const size_t length = offset % page_bytes_ + bytes;
    void* mapping = ::mmap(nullptr, length, PROT_NONE, MAP_SHARED, fd, start_);
    if (mapping == MAP_FAILED) return;
    was_resident_.resize((length + page_bytes_ - 1) / page_bytes_);
    if (::mincore(mapping, length, was_resident_.data()) != 0) was_resident_.clear();
    ::munmap(mapping, length);
    ::posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);  // No readahead.
  }
  PageCacheGuard(const PageCacheGuard&) = delete;
  PageCacheGuard& operator=(const PageCacheGuard&) = delete;

  ~PageCacheGuard() {
    ::posix_fadvise(fd_, 0, 0, POSIX_FADV_NORMAL);
    const auto is_resident = [](unsigned char state) { return (state & 1) != 0; };
    for (auto next = was_resident_.begin(); next != was_resident_.end();) {
      const auto first = std::find_if_not(next, was_resident_.end(), is_resident);
      next = std::find_if(first, was_resident_.end(), is_resident);
      if (first == next) break;
      ::posix_fadvise(fd_, start_ + (first - was_resident_.begin()) * page_bytes_,
                      (next - first) * page_bytes_, POSIX_FADV_DONTNEED);
    }
  }

 private:
  off_t page_bytes_ = ::getpagesize();
  int fd_;
  off_t start_;
  std::vector<unsigned char> was_resident_;
};

std::string_view own_vdso() {
  const uintptr_t start = ::getauxval(AT_SYSINFO_EHDR);
  for (const target::CodeMapping& mapping : target::code_mappings(::getpid())) {
    if (mapping.start == start) {
      return {reinterpret_cast<const char*>(start), static_cast<size_t>(mapping.length)};
    }
  }
  return {};
}

}  // namespace

uint32_t BinaryCatalog::identify(const target::CodeMapping& mapping,
                                 const std::function<void()>& meanwhile) {
  if (mapping.path == kVdsoName) {
    // Tasks of the agent's word size share its vDSO, and only a 32-bit one has a low address.
    const bool is_32_bit = mapping.start <= UINT32_MAX;
    if (is_32_bit != (sizeof(void*) == 4)) return 0;
    return vdso_id_ != 0 ? vdso_id_ : vdso_id_ = add_image(kVdsoName, own_vdso());
  }
  if (!known_image_.empty() && os::base_name(mapping.path).starts_with(known_name_start_)) {
    if (known_id_ == 0)
      known_id_ = add_image(target::without_deleted_mark(mapping.path), known_image_);
    return known_id_;
  }
  return mapping.inode != 0 && mapping.path.starts_with('/') ? identify_file(mapping, meanwhile)
                                                             : 0;
}

void BinaryCatalog::know_file(std::string name_start, std::string_view image) {
  known_name_start_ = std::move(name_start);
  known_image_ = image;
}

void BinaryCatalog::on_fork(pid_t parent_pid, pid_t pid) {
  if (parents_.size() == kMaxParents) parents_.clear();
  if (pid != parent_pid) parents_[pid] = parent_pid;
}

std::vector<pid_t> BinaryCatalog::ancestors_of(pid_t pid) const {
  std::vector<pid_t> ancestors;
  for (auto link = parents_.find(pid); link != parents_.end() && ancestors.size() < kMaxAncestors;
       link = parents_.find(link->second)) {
    ancestors.push_back(link->second);
  }
  return ancestors;
}

// Reproducible builds give every version of a file the same time, and often the same size.
bool BinaryCatalog::still_describes(Entry& entry, int fd, const std::function<void()>& meanwhile) {
  if (stamp_of(fd) != entry.stamp) return false;
  const uint64_t changed_ns = changed_ns_of(fd);
  if (changed_ns == entry.changed_ns) return true;
  wire::Binary now;
  describe_elf(yielding_reader(fd, meanwhile), 0, now);
  const wire::Binary& then = entry.description;
  if (now.build_id() != then.build_id() || now.code_hash() != then.code_hash()) return false;
  entry.changed_ns = changed_ns;
  return true;
}

uint32_t BinaryCatalog::identify_file(const target::CodeMapping& mapping,
                                      const std::function<void()>& meanwhile) {
  const std::string path(target::without_deleted_mark(mapping.path));
  uint32_t& id = ids_[{mapping.device, mapping.inode, path}];
  Entry* known = id != 0 ? entries_.at(id).get() : nullptr;
  if (known != nullptr && known->file && still_describes(*known, known->file.get(), meanwhile)) {
    return id;
  }

  OpenedFile opened = open_mapped_file(mapping, ancestors_of(mapping.pid));
  Entry entry{.file = std::move(opened.file), .place = std::move(opened.place)};
  entry.stamp = stamp_of(entry.file.get());
  entry.changed_ns = changed_ns_of(entry.file.get());
  if (known != nullptr && still_describes(*known, entry.file.get(), meanwhile)) return id;

  entry.description.set_path(path);
  if (entry.file) {
    describe_elf(yielding_reader(entry.file.get(), meanwhile), std::get<2>(entry.stamp),
                 entry.description);
  } else {
    entry.description.set_unreadable_reason(opened.problem);
  }
  const bool is_elf = entry.description.unreadable_reason().empty();
  if (entry.file && !is_elf && known != nullptr &&
      known->description.unreadable_reason() == entry.description.unreadable_reason()) {
    return id;  // A JIT's code file, which changes all the time.
  }
  if (!is_elf || entries_.size() >= kMaxHeldFiles || !os::may_hold(entry.file)) entry.file.reset();
  return id = add(std::move(entry));
}

uint32_t BinaryCatalog::add_image(std::string_view path, std::string_view image) {
  Entry entry{.image = image};
  if (entry.image.empty()) return 0;
  entry.description.set_path(std::string(path));
  describe_elf(base::read_from_memory(entry.image), entry.image.size(), entry.description);
  return add(std::move(entry));
}

uint32_t BinaryCatalog::add(Entry entry) {
  const std::lock_guard lock(mutex_);
  entry.description.set_id(++last_id_);
  entries_[last_id_] = std::make_shared<Entry>(std::move(entry));
  return last_id_;
}

void BinaryCatalog::keep_only(const std::set<uint32_t>& ids) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    return !ids.contains(entry.first) && entry.second->image.empty();
  });
  std::erase_if(ids_, [&](const auto& file) { return !entries_.contains(file.second); });
}

wire::Binary BinaryCatalog::announce(uint32_t id) {
  const std::lock_guard lock(mutex_);
  Entry& entry = *entries_.at(id);
  entry.announced = true;
  return entry.description;
}

std::shared_ptr<const BinaryCatalog::Entry> BinaryCatalog::readable(uint32_t id) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || !found->second->announced) {
    throw base::Error("binary " + std::to_string(id) + " was not announced on this connection");
  }
  std::shared_ptr<const Entry> entry = found->second;
  lock.unlock();

  const wire::Binary& binary = entry->description;
  if (!binary.unreadable_reason().empty()) {
    throw base::Error("cannot read " + binary.path() + ": " + binary.unreadable_reason());
  }
  return entry;
}

base::UniqueFd BinaryCatalog::open(uint32_t id) {
  const std::shared_ptr<const Entry> entry = readable(id);
  const std::string& path = entry->description.path();
  base::UniqueFd file = entry->file ? base::UniqueFd(::fcntl(entry->file.get(), F_DUPFD_CLOEXEC, 0))
                                    : target::open_regular_file(path);
  if (!file || stamp_of(file.get()) != entry->stamp) {
    throw base::Error(path + " has changed on the board since it was mapped");
  }
  return file;
}

BinaryCatalog::Chunk BinaryCatalog::read(uint32_t id, uint64_t offset, size_t max_bytes) {
  return read_entry(*readable(id), offset, max_bytes);
}

BinaryCatalog::Chunk BinaryCatalog::read_without_caching(uint32_t id, uint64_t offset,
                                                         size_t max_bytes) {
  const std::shared_ptr<const Entry> entry = readable(id);
  const PageCacheGuard guard(entry->file.get(), offset, max_bytes);
  return read_entry(*entry, offset, max_bytes);
}

std::string BinaryCatalog::peek(uint32_t id, uint64_t offset, size_t max_bytes) const {
  try {
    return is_elf(id) ? read_entry(*entries_.at(id), offset, max_bytes).data : "";
  } catch (const base::Error&) {
    return {};
  }
}

BinaryCatalog::Chunk BinaryCatalog::read_entry(const Entry& entry, uint64_t offset,
                                               size_t max_bytes) {
  const wire::Binary& binary = entry.description;
  offset = std::min(offset, binary.file_bytes());
  const auto bytes =
      static_cast<size_t>(std::min<uint64_t>(max_bytes, binary.file_bytes() - offset));
  const bool last = offset + bytes == binary.file_bytes();
  if (!entry.image.empty()) return {std::string(entry.image.substr(offset, bytes)), last};

  base::UniqueFd reopened = entry.file ? base::UniqueFd() : target::open_regular_file(entry.place);
  if (!entry.file && stamp_of(reopened.get()) != entry.stamp) {
    reopened = target::open_regular_file(binary.path());
  }
  const int fd = entry.file ? entry.file.get() : reopened.get();
  std::string data(bytes, '\0');
  if (!base::read_from_fd(fd)(offset, data.data(), bytes) || stamp_of(fd) != entry.stamp) {
    throw base::Error(binary.path() + " has changed on the board since it was mapped");
  }
  return {std::move(data), last};
}

BinaryCatalog::Stamp BinaryCatalog::stamp_of(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) return {};
  return {status.st_dev, status.st_ino, status.st_size, os::to_ns(status.st_mtim)};
}

}  // namespace flame::agent::symbols
