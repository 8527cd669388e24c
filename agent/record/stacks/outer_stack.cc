#include "agent/record/stacks/outer_stack.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "agent/os/system.h"

namespace flame::agent::stacks {
namespace {

constexpr uint64_t kBlockBytes = 4096;
// At the end of a mapping, which a copy may lack. A C library keeps more above a thread's stack.
constexpr uint64_t kSpareBytes = 256;
// Such a stack's mapping may have been merged with whatever lies above it.
constexpr uint64_t kFurthestGuardedBytes = 1 << 20;
// The sampled thread waits meanwhile.
constexpr uint64_t kLongestReadNs = 45 * base::kNsPerMs;
constexpr uint64_t kBytesBetweenClockChecks = 256 << 10;
constexpr size_t kMostThreads = 4096;
constexpr size_t kMostProcesses = 64;
constexpr size_t kMostDigests = 256;
constexpr uint64_t kLayoutLifeNs = base::kNsPerSecond;
// Reading a process's mappings may take at most 1/N of the time.
constexpr uint64_t kLayoutRest = 50;

using Block = std::array<char, kBlockBytes>;

base::UniqueFd open_memory(uint32_t tid) {
  return base::UniqueFd(
      ::open(target::proc_path(static_cast<pid_t>(tid), "mem").c_str(), O_RDONLY | O_CLOEXEC));
}

uint64_t end_of_block(uint64_t address) {
  return (address | (kBlockBytes - 1)) + 1;
}

// Empty on failure.
std::string_view read_block(const base::UniqueFd& memory, AddressRange range, Block& block) {
  const ssize_t bytes = ::pread64(memory.get(), block.data(), range.end - range.start,
                                  static_cast<off64_t>(range.start));
  return {block.data(), static_cast<size_t>(std::max<ssize_t>(bytes, 0))};
}

// Calls `visit(offset, word)` until it returns true, and returns whether it did. `bytes` must be
// aligned as the words are.
template <typename Word, typename Visit>
[[gnu::flatten]] bool any_word_as(std::string_view bytes, const Visit& visit) {
  const auto* words =
      static_cast<const char*>(__builtin_assume_aligned(bytes.data(), sizeof(Word)));
  for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, words + at, sizeof word);
    if (visit(at, word)) return true;
  }
  return false;
}

template <typename Visit>
bool any_word(std::string_view bytes, bool is_32_bit, const Visit& visit) {
  return is_32_bit ? any_word_as<uint32_t>(bytes, visit) : any_word_as<uint64_t>(bytes, visit);
}

size_t word_bytes(const perf::SampledStack& sample) {
  return sample.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

bool reaches(const perf::SampledStack& sample, uint64_t top) {
  // The loader moves its stack pointer a little above the first.
  return top + kBlockBytes - sample.stack_pointer <= sample.copy.size() + kBlockBytes;
}

// A signal frame holds the stack pointer that was interrupted, in a place that depends on the
// architecture and the kind of handler. No lower address of that stack is of use.
std::optional<uint64_t> lowest_pointer_into(AddressRange stack, const perf::SampledStack& sample) {
  uint64_t lowest = stack.end;
  any_word(sample.copy, sample.is_32_bit, [&](size_t, uint64_t word) {
    if (stack.contains(word)) lowest = std::min(lowest, word);
    return false;
  });
  return lowest < stack.end ? std::optional(lowest - lowest % sizeof lowest) : std::nullopt;
}

}  // namespace

// One sample's outer stack.
class OuterStackReader::Reading {
 public:
  Reading(const perf::SampledStack& sample, const ProcessLayout& layout, Thread& thread)
      : sample_(sample), layout_(layout), thread_(thread), memory_(open_memory(sample.tid)) {}

  std::vector<wire::StackPiece> run(std::span<const AddressRange> missing) {
    if (!read_around_buffers(missing)) read_all(missing);
    if (!has_the_sampled_frames()) return {};
    return std::move(pieces_);
  }

 private:
  bool is_unfinished(std::span<const AddressRange> ranges) const {
    return std::ranges::any_of(
        ranges, [&](AddressRange range) { return range.contains(thread_.resume_at); });
  }

  bool read_around_buffers(std::span<const AddressRange> ranges) {
    if (thread_.plain_blocks.empty() || is_unfinished(ranges)) return false;
    for (const AddressRange range : ranges) {
      for_each_block(range, [&](uint64_t at, std::string_view bytes) { keep(at, bytes); });
    }
    // A read that stopped inside a new buffer has seen too little to be compared.
    return kept_bytes_ < kMostKeptBytes && thread_.known_digests.contains(digest());
  }

  void read_all(std::span<const AddressRange> ranges) {
    pieces_.clear();
    kept_bytes_ = 0;
    const uint64_t resume_at = is_unfinished(ranges) ? std::exchange(thread_.resume_at, 0) : 0;
    for (const AddressRange range : ranges) find_frames_in(range, resume_at);
    if (thread_.plain_blocks.empty() || is_unfinished(ranges)) return;
    if (thread_.known_digests.size() == kMostDigests) thread_.known_digests.clear();
    thread_.known_digests.insert(digest());
  }

  // A block with no return address is left out, unless a neighbour's frame may reach into it.
  void find_frames_in(AddressRange range, uint64_t resume_at) {
    auto& plain = thread_.plain_blocks;
    plain.erase(plain.lower_bound(std::clamp(resume_at, range.start, range.end)),
                plain.lower_bound(range.end));
    std::string held;  // The last block, if it is not yet known whether to keep it.
    uint64_t held_at = 0;
    bool follows_code = true;
    for_each_block(range, [&](uint64_t at, std::string_view bytes) {
      const bool has_code = has_code_in(bytes);
      if (!held.empty() && has_code) keep(held_at, held);
      if (!held.empty() && !has_code) plain.insert(held_at);
      held.clear();
      if (std::exchange(follows_code, has_code) || has_code) return keep(at, bytes);
      held = bytes;
      held_at = at;
    });
  }

  template <typename Visit>
  void for_each_block(AddressRange range, const Visit& visit) {
    for (uint64_t at = range.start; at < range.end && kept_bytes_ < kMostKeptBytes;
         at = end_of_block(at)) {
      if (thread_.plain_blocks.contains(at)) continue;
      const std::string_view bytes =
          read_block(memory_, {at, std::min(end_of_block(at), range.end)}, block_);
      if (bytes.empty()) return;
      visit(at, bytes);
      if (at % kBytesBetweenClockChecks == 0 && has_taken_too_long()) {
        thread_.resume_at = at;
        return;
      }
    }
  }

  bool has_code_in(std::string_view bytes) const {
    // A block with a repeating pattern, such as an untouched one, is searched for one period only.
    constexpr size_t kRepeatBytes = 64;
    if (bytes.size() > kRepeatBytes && bytes.starts_with(bytes.substr(kRepeatBytes))) {
      bytes = bytes.substr(0, kRepeatBytes);
    }
    return any_word(bytes, sample_.is_32_bit,
                    [&](size_t, uint64_t word) { return layout_.is_code(word); });
  }

  bool has_taken_too_long() {
    const uint64_t cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
    if (deadline_ns_ == 0) deadline_ns_ = cpu_ns + kLongestReadNs;
    return cpu_ns > deadline_ns_;
  }

  void keep(uint64_t address, std::string_view bytes) {
    if (pieces_.empty() || pieces_.back().address() + pieces_.back().data().size() != address) {
      pieces_.emplace_back().set_address(address);
    }
    pieces_.back().mutable_data()->append(bytes);
    kept_bytes_ += bytes.size();
  }

  // A hash of the return addresses and their positions.
  uint64_t digest() const {
    uint64_t digest = 0;
    for (const wire::StackPiece& piece : pieces_) {
      any_word(piece.data(), sample_.is_32_bit, [&](size_t at, uint64_t word) {
        if (layout_.is_code(word)) digest = (digest ^ word) * 0x100000001b3 + piece.address() + at;
        return false;
      });
    }
    return digest;
  }

  // Data may differ: another thread, or the system call that was sampled, can write to a buffer.
  bool has_the_sampled_frames() {
    const std::string_view then = sample_.copy.substr(0, kBlockBytes);
    const uint64_t start = sample_.stack_pointer;
    const std::string_view now = read_block(memory_, {start, start + then.size()}, block_);
    if (now.size() != then.size()) return false;
    return now == then || !any_word(then, sample_.is_32_bit, [&](size_t at, uint64_t word) {
             return layout_.is_code(word) && std::memcmp(&now[at], &word, word_bytes(sample_)) != 0;
           });
  }

  const perf::SampledStack& sample_;
  const ProcessLayout& layout_;
  Thread& thread_;
  base::UniqueFd memory_;
  std::vector<wire::StackPiece> pieces_;
  size_t kept_bytes_ = 0;
  uint64_t deadline_ns_ = 0;
  alignas(uint64_t) Block block_;
};

const ProcessLayout& OuterStackReader::layout_of(const perf::SampledStack& sample, Thread& thread) {
  const auto pid = static_cast<pid_t>(sample.pid);
  const auto tid = static_cast<pid_t>(sample.tid);
  const uint64_t start_ns = os::now_ns();
  const auto known = processes_.find(sample.pid);
  if (known != processes_.end()) {
    const Process& process = known->second;
    const bool is_fresh =
        start_ns < process.fresh_until_ns && process.layout.memory_at(sample.stack_pointer);
    if (is_fresh || start_ns < process.next_reading_ns) return process.layout;
  }
  if (processes_.size() == kMostProcesses) processes_.clear();
  // An exec moves the stack, and the id may be another thread's by now.
  if (const auto top = stack_top_of(pid, tid); top != thread.reported_top) thread = {top, top};
  Process& process =
      processes_.insert_or_assign(sample.pid, Process{ProcessLayout(tid)}).first->second;
  process.fresh_until_ns = start_ns + kLayoutLifeNs;
  process.next_reading_ns = start_ns + kLayoutRest * (os::now_ns() - start_ns);
  return process.layout;
}

std::vector<AddressRange> OuterStackReader::find_missing(const perf::SampledStack& sample) {
  const uint64_t sp = sample.stack_pointer;
  if (sp == 0 || sp % word_bytes(sample) != 0) return {};
  if (threads_.size() == kMostThreads) threads_.clear();
  const auto [entry, is_new] = threads_.try_emplace(sample.tid);
  Thread& thread = entry->second;
  if (is_new) {
    thread.top = thread.reported_top =
        stack_top_of(static_cast<pid_t>(sample.pid), static_cast<pid_t>(sample.tid));
  }
  if (thread.top && reaches(sample, *thread.top)) return {};

  const ProcessLayout& layout = layout_of(sample, thread);
  const ProcessLayout::Memory* here = layout.memory_at(sp);
  // A child runs on the stack of the thread that forked it.
  if (sample.tid == sample.pid && here != nullptr && here->has_guard_page &&
      !here->range.contains(thread.top.value_or(0))) {
    const uint64_t descriptor = thread_descriptor_of(static_cast<pid_t>(sample.tid)).value_or(0);
    if (descriptor > sp && here->range.contains(descriptor)) thread.top = descriptor;
  }
  // Other C libraries' threads are known only by their guard pages.
  if (!thread.top && here != nullptr && here->has_guard_page &&
      here->range.end - sp < kFurthestGuardedBytes)
    thread.top = here->range.end - kSpareBytes;
  if (thread.top && reaches(sample, *thread.top)) return {};
  const uint64_t top = thread.top.value_or(0);
  const ProcessLayout::Memory* home = layout.memory_at(top - 1);
  const uint64_t copy_end = sp + sample.copy.size() - sample.copy.size() % word_bytes(sample);
  // The first thread's stack may have grown since the mappings were read.
  if (home != nullptr && (here == home || (here == nullptr && home->is_main_stack)) &&
      top - copy_end <= kFurthestBytes) {
    return {{copy_end, top}};
  }

  // The top of a fiber's or a signal handler's stack is not known. It gets what the kernel would
  // have copied if every page had been present.
  std::vector<AddressRange> missing;
  const uint64_t end =
      std::min(here != nullptr ? here->range.end : end_of_block(sp), sp + sample.area.size());
  if (end > copy_end + (sample.copy.empty() ? 0 : kSpareBytes)) missing.push_back({copy_end, end});
  if (home == nullptr || home == here) return missing;
  const uint64_t lowest = std::max(home->range.start, top - std::min(top, kFurthestBytes));
  if (const std::optional<uint64_t> start = lowest_pointer_into({lowest, top}, sample)) {
    missing.insert(*start < sp ? missing.begin() : missing.end(), {*start, top});
  }
  return missing;
}

// Does not apply to a main thread, whose top an exec may have moved a little.
uint64_t OuterStackReader::live_bytes(const perf::SampledStack& sample) const {
  const auto thread = threads_.find(sample.tid);
  if (sample.tid == sample.pid || thread == threads_.end()) return sample.copy.size();
  const uint64_t top = thread->second.top.value_or(0);
  if (top < sample.stack_pointer) return sample.copy.size();
  return std::min<uint64_t>(sample.copy.size(), top + kSpareBytes - sample.stack_pointer);
}

std::vector<wire::StackPiece> OuterStackReader::read(const perf::SampledStack& sample,
                                                     std::span<const AddressRange> missing) {
  return Reading(sample, processes_.at(sample.pid).layout, threads_.at(sample.tid)).run(missing);
}

bool OuterStackReader::has_exited_or_execed(const perf::SampledStack& sample) {
  const base::UniqueFd memory = open_memory(sample.tid);
  if (!memory) return errno == ENOENT || errno == ESRCH;
  Block block;
  // Not at the stack pointer: a read there could grow the next program's stack to meet it.
  return read_block(memory, {sample.program_counter, sample.program_counter + 1}, block).empty();
}

void OuterStackReader::touch(const perf::SampledStack& sample, AddressRange pages) {
  const base::UniqueFd memory = open_memory(sample.tid);
  Block block;
  for (uint64_t at = pages.start; at < pages.end; at = end_of_block(at)) {
    if (read_block(memory, {at, at + 1}, block).empty()) return;
  }
}

}  // namespace flame::agent::stacks
