#include "agent/os/kept_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <array>
#include <bit>

#include "common/base/memory_room.h"
#include "common/base/unique_fd.h"

// The file is made of 64-bit words. The key and then each part are a length and the padded bytes.
// The last word is a checksum, so a file that is still being written, or was cut short, is refused.

namespace flame::agent::os {
namespace {

// /dev/shm is last because systemd empties it of a user's files at each logout.
constexpr std::array kKeepingDirectories = {"/run", "/tmp", "/dev/shm"};
constexpr uint64_t kLargestKeptBytes = 16 << 20;
constexpr size_t kWordBytes = sizeof(uint64_t);

size_t words_for(size_t bytes) {
  return (bytes + kWordBytes - 1) / kWordBytes;
}

// Null if it fails.
std::shared_ptr<uint64_t> map_words(int fd, size_t words) {
  const size_t bytes = words * kWordBytes;
  void* memory = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<uint64_t*>(memory), [bytes](void* start) { ::munmap(start, bytes); }};
}

// By aligned words, since the libraries' hashes load single bytes on riscv64.
uint64_t checksum_of(std::span<uint64_t> mapped) {
  uint64_t sum = 1;
  for (const uint64_t word : mapped) sum = std::rotl(sum ^ word, 29) * 0x9e3779b97f4a7c15;
  ::madvise(mapped.data(), mapped.size_bytes(), MADV_DONTNEED);  // Few of the pages will be used.
  return sum;
}

std::optional<KeptFile::Contents> contents_of(int fd, size_t words, std::string_view key) {
  const std::shared_ptr<uint64_t> mapping = words != 0 ? map_words(fd, words) : nullptr;
  if (!mapping) return std::nullopt;
  std::span<uint64_t> rest(mapping.get(), words - 1);
  if (checksum_of(rest) != mapping.get()[words - 1]) return std::nullopt;
  KeptFile::Contents contents{.mapping = mapping};
  while (!rest.empty()) {
    if (rest[0] > rest.size_bytes() - kWordBytes) return std::nullopt;
    contents.parts.emplace_back(reinterpret_cast<const char*>(rest.data() + 1), rest[0]);
    rest = rest.subspan(1 + words_for(rest[0]));
  }
  if (contents.parts.empty() || contents.parts.front() != key) return std::nullopt;
  contents.parts.erase(contents.parts.begin());
  return contents;
}

// Anyone may have made a second link.
bool is_own_file(const struct stat& file) {
  return S_ISREG(file.st_mode) && file.st_uid == ::geteuid() && file.st_nlink == 1;
}

// Whatever else is at the path is neither opened nor removed.
std::optional<KeptFile::Contents> load_or_remove(const std::string& path, std::string_view key) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !is_own_file(status)) return std::nullopt;
  const base::UniqueFd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &status) != 0 || !is_own_file(status)) return std::nullopt;
  const auto bytes = static_cast<uint64_t>(status.st_size);
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) == 0 && bytes <= kLargestKeptBytes) {
    if (auto contents = contents_of(file.get(), bytes / kWordBytes, key)) return contents;
  }
  ::unlink(path.c_str());
  return std::nullopt;
}

// The file outlives the agent, so it may take only a small share of what is above the reserve.
bool has_room_to_keep(uint64_t bytes, const std::string& directory, const std::string& root) {
  struct statfs system {};
  if (bytes > kLargestKeptBytes || ::statfs(directory.c_str(), &system) != 0) return false;
  const uint64_t block_bytes = system.f_frsize;
  // ramfs, and tmpfs with no limit, give no size at all.
  const bool has_space = system.f_blocks == 0 || system.f_bavail * block_bytes >=
                                                     system.f_blocks * block_bytes / 10 + 4 * bytes;
  const base::MemoryRoom memory = base::memory_room(root);
  const uint64_t reserve_bytes = std::max<uint64_t>(memory.total_bytes / 10, 4 << 20);
  return has_space && memory.available_bytes >= reserve_bytes + 16 * bytes;
}

bool write_pieces(int fd, std::span<const std::string_view> pieces) {
  size_t word = 0;
  const auto put = [&](const void* data, size_t bytes) {
    const auto offset =
        static_cast<off_t>(std::exchange(word, word + words_for(bytes)) * kWordBytes);
    return ::pwrite(fd, data, bytes, offset) == static_cast<ssize_t>(bytes);
  };
  for (const std::string_view piece : pieces) {
    const uint64_t bytes = piece.size();
    if (!put(&bytes, kWordBytes) || !put(piece.data(), piece.size())) return false;
  }
  const std::shared_ptr<uint64_t> mapping = map_words(fd, word);
  if (!mapping) return false;
  const uint64_t checksum = checksum_of({mapping.get(), word});
  return put(&checksum, kWordBytes);
}

}  // namespace

KeptFile::KeptFile(std::string_view kind, std::string root)
    : name_("/flameagent-" + std::to_string(::geteuid()) + '.' += kind), root_(std::move(root)) {}

std::optional<KeptFile::Contents> KeptFile::load(std::string_view key) const {
  for (const char* directory : kKeepingDirectories) {
    if (auto contents = load_or_remove(root_ + directory + name_, key)) return contents;
  }
  return std::nullopt;
}

std::optional<KeptFile::Contents> KeptFile::store(std::string_view key,
                                                  std::span<const std::string_view> parts) const {
  if (auto contents = load(key)) return contents;  // Another agent was quicker.
  std::vector<std::string_view> pieces = {key};
  pieces.insert(pieces.end(), parts.begin(), parts.end());
  size_t words = 1;
  for (const std::string_view piece : pieces) words += 1 + words_for(piece.size());

  for (const char* place : kKeepingDirectories) {
    const std::string directory = root_ + place;
    if (base::is_in_ram(directory) != base::InRam::kYes) continue;
    if (!has_room_to_keep(words * kWordBytes, directory, root_)) continue;
    const std::string path = directory + name_;
    const base::UniqueFd file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (!file) continue;
    // FAT on a RAM disk has neither owners nor modes.
    struct stat status {};
    const bool is_private = ::fstat(file.get(), &status) == 0 && is_own_file(status) &&
                            (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    if (is_private && write_pieces(file.get(), pieces)) return contents_of(file.get(), words, key);
    ::unlink(path.c_str());
  }
  return std::nullopt;
}

}  // namespace flame::agent::os
