#include "agent/record/remapped_text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "agent/os/system.h"

namespace flame::agent::record {
namespace {

constexpr uint64_t kComparedBytes = 4096;
// Of more code than this many blocks, evenly spaced ones are compared.
constexpr uint64_t kMostComparedBlocks = 1024;
// In a row. Breakpoints and patches change fewer.
constexpr int kMostDifferentBlocks = 16;
constexpr size_t kMostUnfilled = 64;
constexpr uint64_t kLongestFillingNs = 60 * base::kNsPerSecond;

uint64_t end_of(const target::CodeMapping& mapping) {
  return mapping.start + mapping.length;
}

bool is_same_file(const target::CodeMapping& one, const target::CodeMapping& other) {
  return one.inode == other.inode && one.device == other.device;
}

// The file's code, were it loaded with that bias.
void add_places(const wire::Binary& file, uint64_t load_bias,
                std::vector<unwind::MappedCode>& places) {
  for (const wire::Segment& segment : file.segments()) {
    const uint64_t start = load_bias + segment.link_address();
    if (!segment.executable()) continue;
    places.push_back({start, start + segment.file_bytes(), segment.file_offset(), file.id()});
  }
}

}  // namespace

// Of one mapping's bytes with those of files.
class RemappedText::Comparison {
 public:
  Comparison(RemappedText& owner, const target::CodeMapping& memory, Copies& copies)
      : owner_(owner), memory_(memory), copies_(copies) {}

  // Adds the parts of the place that the memory has a copy of. False if some other part differs.
  bool run(const Place& place) {
    const uint64_t start = std::max(place.start, memory_.start);
    const uint64_t end = std::min(place.end, end_of(memory_));
    if (start >= end) return true;
    const uint64_t stride =
        kComparedBytes * (1 + (end - start) / kComparedBytes / kMostComparedBlocks);
    bool is_all_same = true;
    int different_in_a_row = 0;
    for (uint64_t at = start, next = 0; at < end && different_in_a_row < kMostDifferentBlocks;
         at = next) {
      next = at + std::min(end - at, stride - at % kComparedBytes);
      const uint64_t file_offset = place.file_offset + (at - place.start);
      if (owner_.meanwhile_) owner_.meanwhile_();
      const std::string original = owner_.catalog_.peek(
          place.binary, file_offset, std::min(next - at, kComparedBytes - at % kComparedBytes));
      if (original.empty()) break;
      // Zeros prove nothing, since fresh memory has them.
      if (original.find_first_not_of('\0') == std::string::npos) continue;
      const bool is_same = holds(original, at);
      if (is_same) add(place.binary, file_offset, at, next - at);
      is_all_same &= is_same;
      different_in_a_row = is_same ? 0 : different_in_a_row + 1;
    }
    return is_all_same;
  }

 private:
  bool holds(const std::string& original, uint64_t address) {
    if (!file_) {
      file_.reset(::open(target::proc_path(memory_.tid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
      owner_.was_refused_ |= !file_ && (errno == EACCES || errno == EPERM) &&
                             target::start_ticks(memory_.pid).has_value();
    }
    std::string copy(original.size(), '\0');
    return ::pread64(file_.get(), copy.data(), copy.size(), static_cast<off64_t>(address)) ==
               std::ssize(copy) &&
           copy == original;
  }

  void add(uint32_t binary, uint64_t file_offset, uint64_t start, uint64_t length) {
    if (!copies_.empty()) {
      wire::Mapping& last = copies_.back();
      if (last.binary_id() == binary && last.start() + last.length() == start &&
          last.file_offset() + last.length() == file_offset) {
        return last.set_length(last.length() + length);
      }
    }
    wire::Mapping& copy = copies_.emplace_back();
    copy.set_pid(memory_.pid);
    copy.set_start(start);
    copy.set_length(length);
    copy.set_file_offset(file_offset);
    copy.set_binary_id(binary);
  }

  RemappedText& owner_;
  const target::CodeMapping& memory_;
  Copies& copies_;
  base::UniqueFd file_;
};

void RemappedText::observe(const wire::Record& record, uint64_t time_ns) {
  if (!record.has_mapping() || catalog_.is_elf(record.mapping().binary_id())) {
    file_code_.apply(record, time_ns);
  }
  if (record.thread_name().exec()) unfilled_.erase(record.thread_name().pid());
  if (const wire::Fork& fork = record.fork(); fork.pid() != fork.parent_pid()) {
    unfilled_.erase(fork.pid());
    std::vector<Unfilled> inherited;
    for (const auto& [pid, unfilled] : unfilled_) {
      if (pid == fork.parent_pid()) inherited.push_back(unfilled);
    }
    for (Unfilled& unfilled : inherited) {
      unfilled.memory.pid = unfilled.memory.tid = static_cast<pid_t>(fork.pid());
      if (unfilled_.size() < kMostUnfilled) unfilled_.emplace(fork.pid(), unfilled);
    }
  }
}

// Returns false if some of the memory differs from the code that was there.
bool RemappedText::compare_with_earlier_code(const target::CodeMapping& memory, uint32_t binary,
                                             Copies& copies) {
  Comparison comparison(*this, memory, copies);
  const size_t copies_before = copies.size();
  bool is_all_same = true;
  for (const Place& place : file_code_.of(memory.pid)) {
    if (place.binary != binary) is_all_same &= comparison.run(place);
  }
  if (copies.size() == copies_before) return is_all_same;
  // Records are read late. By now the file itself may be back, in the place of a JIT's code.
  const auto has_replaced_it = [&](const target::CodeMapping& now) {
    return now.start < end_of(memory) && memory.start < end_of(now) && !is_same_file(now, memory);
  };
  if (std::ranges::any_of(target::code_mappings(memory.pid), has_replaced_it)) {
    copies.resize(copies_before);
  }
  return is_all_same;
}

RemappedText::Copies RemappedText::find_in_new(const target::CodeMapping& mapping,
                                               uint32_t binary) {
  const auto pid = static_cast<uint32_t>(mapping.pid);
  const uint64_t now_ns = os::now_ns();
  std::erase_if(unfilled_, [&](const auto& entry) {
    const target::CodeMapping& old = entry.second.memory;
    return (entry.first == pid && old.start < end_of(mapping) && mapping.start < end_of(old)) ||
           old.time_ns + kLongestFillingNs < now_ns;
  });
  Copies copies;
  if (!mapping.is_plain_memory() && (binary == 0 || catalog_.is_elf(binary))) return copies;
  if (!compare_with_earlier_code(mapping, binary, copies) && unfilled_.size() < kMostUnfilled) {
    unfilled_.emplace(pid, Unfilled{mapping, binary, now_ns});
  }
  return copies;
}

RemappedText::Copies RemappedText::find_before_sample(uint32_t pid, uint64_t time_ns) {
  Copies copies;
  for (auto [entry, last] = unfilled_.equal_range(pid); entry != last;) {
    Unfilled& unfilled = entry->second;
    bool is_filled = false;
    if (time_ns >= unfilled.next_look_ns) {
      // Ever more rarely, since it may be a JIT's.
      unfilled.next_look_ns = os::now_ns() + (time_ns - unfilled.memory.time_ns) / 4;
      is_filled = compare_with_earlier_code(unfilled.memory, unfilled.binary, copies);
    }
    entry = is_filled ? unfilled_.erase(entry) : std::next(entry);
  }
  return copies;
}

// Segments may share a page of the file, so each that the mapping could be gives a place.
void RemappedText::add_places_beside(const target::CodeMapping& file, std::vector<Place>& places) {
  const uint32_t id = catalog_.identify(file, meanwhile_);
  if (!catalog_.is_elf(id)) return;
  const wire::Binary& binary = catalog_.description(id);
  for (const wire::Segment& segment : binary.segments()) {
    const uint64_t first_page = segment.file_offset() - segment.file_offset() % os::page_bytes();
    if (file.file_offset < first_page ||
        file.file_offset >= segment.file_offset() + segment.file_bytes()) {
      continue;
    }
    add_places(binary,
               file.start - file.file_offset + segment.file_offset() - segment.link_address(),
               places);
  }
}

// libhugetlbfs can replace every mapping of the program, but the kernel remembers where it was.
void RemappedText::add_places_of_program(pid_t pid, pid_t tid, std::vector<Place>& places) {
  const std::string link = target::proc_path(tid, "exe");
  const auto code_start =
      target::ProcStat(target::proc_path(tid, "stat")).numbers[target::ProcStat::kStartCode];
  std::array<char, PATH_MAX> path{};
  struct stat status {};
  if (!code_start || ::readlink(link.c_str(), path.data(), path.size() - 1) <= 0 ||
      ::stat(link.c_str(), &status) != 0) {
    return;
  }
  const uint32_t id = catalog_.identify({.pid = pid,
                                         .tid = tid,
                                         .device = status.st_dev,
                                         .inode = status.st_ino,
                                         .time_ns = os::now_ns(),
                                         .path = path.data()},
                                        meanwhile_);
  if (!catalog_.is_elf(id)) return;
  const wire::Binary& binary = catalog_.description(id);
  // It is the first executable segment, or in older kernels the first of all.
  for (const wire::Segment& segment : binary.segments()) {
    add_places(binary, *code_start - segment.link_address(), places);
    if (segment.executable()) break;
  }
}

RemappedText::Copies RemappedText::find_in_running(const target::ProcessSnapshot& process) {
  Copies copies;
  std::vector<target::CodeMapping> files;  // The mappings of files, whether executable or not.
  std::vector<Place> of_program;
  bool has_looked = false;
  for (const target::CodeMapping& memory : process.mappings) {
    const bool has_elf_file =
        memory.inode != 0 && catalog_.is_elf(catalog_.identify(memory, meanwhile_));
    if (!memory.is_plain_memory() && (memory.inode == 0 || has_elf_file)) continue;
    if (!std::exchange(has_looked, true)) {
      files = target::all_mappings(process.pid);
      std::erase_if(files, [](const target::CodeMapping& file) { return file.inode == 0; });
      add_places_of_program(process.pid, memory.tid, of_program);
    }
    // What is left of a file's mappings lies on either side of the copy.
    std::vector<Place> places = of_program;
    const auto here =
        std::ranges::lower_bound(files, memory.start, {}, &target::CodeMapping::start);
    const auto above =
        std::ranges::upper_bound(files, memory.start, {}, &target::CodeMapping::start);
    if (here != files.begin()) add_places_beside(*(here - 1), places);
    if (above != files.end()) add_places_beside(*above, places);

    const uint32_t own = has_elf_file ? catalog_.identify(memory, meanwhile_) : 0;
    Comparison comparison(*this, memory, copies);
    for (auto place = places.begin(); place != places.end(); ++place) {
      if (place->binary != own && std::find(places.begin(), place, *place) == place) {
        comparison.run(*place);
      }
    }
  }
  return copies;
}

}  // namespace flame::agent::record
