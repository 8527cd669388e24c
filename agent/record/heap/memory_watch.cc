#include "agent/record/heap/memory_watch.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "agent/os/system.h"
#include "agent/record/marked_memory/marked_file.h"
#include "agent/target/processes.h"
#include "common/wire/heap_library.h"

namespace flame::agent::heap {
namespace {

// A process may be killed at any time, so its last list must never be old for the run's length.
constexpr uint64_t kListsInElapsedTime = 10;
constexpr uint64_t kShortestListIntervalNs = 500 * base::kNsPerMs;
constexpr uint64_t kLongestListIntervalNs = 300 * base::kNsPerSecond;
// The kernel walks every page table for smaps. This keeps that to 0.4% of a core.
constexpr uint64_t kPauseInReadingTimes = 250;
constexpr uint64_t kLeastChangeBytes = 16 << 10;

struct Status {
  pid_t tid = 0;
  uint64_t rss_bytes = 0;
  uint64_t private_bytes = 0;  // Resident or swapped out.
  uint64_t shared_bytes = 0;
};

struct SmapsEntry {
  target::CodeMapping mapping;
  uint64_t used_bytes = 0;
};

// Of the rest of a line such as "Rss:  12 kB".
uint64_t bytes_in(std::string_view rest) {
  return base::parse_number<uint64_t>(os::take_word(rest)).value_or(0) << 10;
}

std::optional<Status> status_of_thread(pid_t tid) {
  Status status{.tid = tid};
  os::for_each_line(target::proc_path(tid, "status"), [&](std::string_view line) {
    if (!line.starts_with("Vm") && !line.starts_with("Rss")) return;
    const std::string_view key = os::take_word(line);
    if (key == "VmRSS:") status.rss_bytes = bytes_in(line);
    if (key == "RssAnon:" || key == "VmSwap:") status.private_bytes += bytes_in(line);
    if (key == "RssShmem:") status.shared_bytes = bytes_in(line);
  });
  return status.rss_bytes + status.private_bytes != 0 ? std::optional(status) : std::nullopt;
}

// The main thread may have exited before the others.
std::optional<Status> status_of_process(pid_t pid) {
  if (const auto status = status_of_thread(pid)) return status;
  for (const pid_t tid : target::list_threads(pid)) {
    if (const auto status = tid != pid ? status_of_thread(tid) : std::nullopt) return status;
  }
  return std::nullopt;
}

bool is_anonymous(std::string_view name) {
  for (const std::string_view start :
       {"[heap]", "[stack", "[anon", "/memfd:", "/dev/zero", "/dev/shm/", "/SYSV"}) {
    if (name.starts_with(start)) return true;
  }
  return name.empty();
}

uint64_t less(uint64_t bytes, uint64_t part) {
  return bytes - std::min(bytes, part);
}

}  // namespace

bool MemoryWatch::is_list_due(uint64_t time_ns, uint64_t private_and_shared_bytes) const {
  const auto [least, most] = std::minmax(bytes_at_list_, private_and_shared_bytes);
  return next_list_ns_ == 0 || (time_ns >= next_list_ns_ && most - least >= kLeastChangeBytes);
}

void MemoryWatch::list_mappings(pid_t tid, uint64_t time_ns, wire::ProcessMemory& memory) {
  const uint64_t cpu_before_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
  std::vector<SmapsEntry> entries;
  bool is_listed = false;
  bool is_own = false;
  uint64_t own_rss_bytes = 0;
  uint64_t own_private_bytes = 0;
  os::for_each_line(target::proc_path(tid, "smaps"), [&](std::string_view line) {
    // A figure's name starts with a capital, and an address never does.
    if (!line.empty() && (line.front() < 'A' || line.front() > 'Z')) {
      target::CodeMapping mapping = target::split_maps_line(line).mapping;
      is_own = wire::is_heap_library(mapping.path) ||
               mapping.path.starts_with(marked_memory::kHeapMarker);
      is_listed = !is_own && is_anonymous(mapping.path);
      if (is_listed) entries.push_back({std::move(mapping)});
    } else if (is_listed && (line.starts_with("Rss:") || line.starts_with("Swap:"))) {
      os::take_word(line);
      entries.back().used_bytes += bytes_in(line);
    } else if (is_own) {
      const std::string_view key = os::take_word(line);
      if (key == "Rss:") own_rss_bytes += bytes_in(line);
      if (key == "Anonymous:") own_private_bytes += bytes_in(line);
    }
  });
  first_list_ns_ = std::min(first_list_ns_, time_ns);
  next_list_ns_ = time_ns + std::max(std::clamp((time_ns - first_list_ns_) / kListsInElapsedTime,
                                                kShortestListIntervalNs, kLongestListIntervalNs),
                                     (os::now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) *
                                         kPauseInReadingTimes);
  // If the process exited meanwhile, the list may be cut short.
  if (entries.empty() || !status_of_thread(tid)) return;
  own_private_bytes_ = own_private_bytes;
  own_shared_bytes_ = less(own_rss_bytes, own_private_bytes);

  std::erase_if(entries, [](const SmapsEntry& entry) { return entry.used_bytes == 0; });
  std::ranges::sort(entries, std::greater(), &SmapsEntry::used_bytes);
  entries.resize(std::min(entries.size(), kMostMappings));
  memory.set_lists_mappings(true);
  for (const auto& [mapping, used_bytes] : entries) {
    wire::AnonymousMapping& out = *memory.add_mappings();
    out.set_start(mapping.start);
    out.set_length(mapping.length);
    out.set_name(std::string(target::without_deleted_mark(mapping.path)));
    out.set_used_bytes(used_bytes);
  }
}

void MemoryWatch::write(uint64_t time_ns, output::RecordWriter& writer, bool is_last) {
  const std::optional<Status> status = status_of_process(static_cast<pid_t>(pid_));
  if (!status) return;
  wire::Record record;
  wire::ProcessMemory& memory = *record.mutable_process_memory();
  if (is_last || is_list_due(time_ns, status->private_bytes + status->shared_bytes)) {
    bytes_at_list_ = status->private_bytes + status->shared_bytes;
    list_mappings(status->tid, time_ns, memory);
  }
  const uint64_t own_shared_bytes =
      std::max(own_shared_bytes_, std::min(told_shared_bytes_, status->shared_bytes));
  memory.set_pid(pid_);
  memory.set_rss_bytes(less(status->rss_bytes, own_private_bytes_ + own_shared_bytes));
  memory.set_anonymous_bytes(less(status->private_bytes, own_private_bytes_) +
                             less(status->shared_bytes, own_shared_bytes));
  writer.set_time(time_ns);
  writer.add(record);
}

}  // namespace flame::agent::heap
