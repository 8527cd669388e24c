#include "agent/record/spans/span_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "agent/os/system.h"

namespace flame::agent::spans {
namespace {

constexpr uint32_t kSlots = FLAME_SPAN_SLOTS_;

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

SharedMemory map_path(const std::string& path, const target::CodeMapping& marker) {
  const base::UniqueFd place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!is_memfd(place)) return {};
  const std::string again = "/proc/self/fd/" + std::to_string(place.get());
  return map_memory(base::UniqueFd(::open(again.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)), marker);
}

}  // namespace

bool has_known_layout(const target::CodeMapping& marker) {
  return target::without_deleted_mark(marker.path) == "/memfd:" FLAME_SPAN_FILE_;
}

void Unmap::operator()(flame_span_memory_* memory) const {
  ::munmap(memory, sizeof *memory);
}

SharedMemory map_memory(const base::UniqueFd& file, const target::CodeMapping& marker) {
  if (!is_memfd(file)) return {};
  // The seal first: the size may change until it is set.
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &status) != 0 ||
      status.st_ino != marker.inode || status.st_size != sizeof(flame_span_memory_)) {
    return {};
  }
  void* address = ::mmap(nullptr, sizeof(flame_span_memory_), PROT_READ | PROT_WRITE, MAP_SHARED,
                         file.get(), 0);
  if (address == MAP_FAILED) return {};
  ::madvise(address, sizeof(flame_span_memory_), MADV_DONTFORK);
  return SharedMemory(static_cast<flame_span_memory_*>(address));
}

SharedMemory map_memory_of_process(const target::CodeMapping& marker) {
  const uint64_t descriptor =
      (marker.file_offset - FLAME_SPAN_MARKER_OFFSET_) / FLAME_SPAN_MARKER_STEP_;
  // Only root may take the second way, which still works if the program has closed the descriptor.
  std::array<char, 64> mapped{};
  std::snprintf(mapped.data(), mapped.size(), "map_files/%" PRIx64 "-%" PRIx64, marker.start,
                marker.start + marker.length);
  for (const std::string& file : {"fd/" + std::to_string(descriptor), std::string(mapped.data())}) {
    for (const pid_t task : {marker.pid, marker.tid}) {
      if (SharedMemory memory = map_path(target::proc_path(task, file), marker)) return memory;
    }
  }
  return {};
}

SpanRingReader::SpanRingReader(const flame_span_ring_& ring, bool is_new) : ring_(&ring) {
  if (!is_new) tail_ = __atomic_load_n(&ring.head, __ATOMIC_RELAXED);
  tail_ -= std::min(tail_, kSlots / 2);
}

uint32_t SpanRingReader::read(uint64_t until, const Visit& visit) {
  const uint32_t head = __atomic_load_n(&ring_->head, __ATOMIC_ACQUIRE);
  const uint32_t written = head - tail_;
  std::erase_if(postponed_, [&](uint32_t position) {
    const bool is_overwritten = written >= kSlots || head - position > kSlots;
    lost_ += is_overwritten;
    return is_overwritten || read_slot(position, until, visit);
  });
  lost_ += written - std::min(written, kSlots);
  for (tail_ = head - std::min(written, kSlots); tail_ != head; ++tail_) {
    if (!read_slot(tail_, until, visit)) postponed_.push_back(tail_);
  }
  return written;
}

// Returns false to be asked again.
bool SpanRingReader::read_slot(uint32_t position, uint64_t until, const Visit& visit) {
  const flame_span_slot_& shared = ring_->slots[position % kSlots];
  const uint32_t stamp = 2 * position + 2;
  if (__atomic_load_n(&shared.stamp, __ATOMIC_ACQUIRE) != stamp) return false;
  flame_span_slot_ slot;
  std::memcpy(&slot, &shared, sizeof slot);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  if (__atomic_load_n(&shared.stamp, __ATOMIC_RELAXED) != stamp || slot.end > until) return false;
  if (slot.end < slot.start) {
    ++lost_;
    return true;
  }
  char* const name_end = std::ranges::find(slot.name, '\0');
  std::replace_if(
      slot.name, name_end, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; },
      '?');
  const std::string_view name(slot.name, name_end);
  visit({slot.tid, slot.start, slot.end, name.empty() ? "[unnamed]" : name});
  return true;
}

}  // namespace flame::agent::spans
