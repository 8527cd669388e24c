#include "agent/sampling/stack_scrubber.h"

#include <algorithm>

namespace flame {
namespace {

// Far past the copy, so that a frame pointer out there still shows the copy to be too short.
constexpr uint64_t kStackReachBytes = 1 << 20;

}  // namespace

void StackScrubber::add_code(uint32_t pid, uint64_t start, uint64_t length) {
  const uint64_t first = start >> kGranuleShift;
  // The end is included, since a last call returns to it.
  const uint64_t more = std::min<uint64_t>(((start + length) >> kGranuleShift) - first, kGranules);
  const uint64_t range = first << 32 | more;
  std::vector<uint64_t>& ranges = processes_[pid].ranges;
  const auto place = std::ranges::lower_bound(ranges, range);
  if (place != ranges.end() && *place == range) return;
  ranges.insert(place, range);
  mark(range);
  ++changes_;
}

void StackScrubber::on_fork(uint32_t parent_pid, uint32_t pid) {
  if (pid == parent_pid) return;
  processes_[pid] = {.ranges = processes_[parent_pid].ranges};
  ++changes_;
}

void StackScrubber::mark(uint64_t range) {
  for (uint32_t step = 0; step <= static_cast<uint32_t>(range); ++step) {
    const uint32_t granule = ((range >> 32) + step) % kGranules;
    has_code_[granule / 32] |= 1U << granule % 32;
  }
}

void StackScrubber::sweep(uint64_t record_ns, uint64_t now_ns,
                          const std::function<bool(uint32_t)>& is_gone) {
  std::ranges::fill(has_code_, 0);
  changes_ = swept_processes_ = 0;
  for (auto next = processes_.begin(); next != processes_.end();) {
    auto& [pid, process] = *next;
    if (!is_gone(pid)) {
      process.gone_ns = 0;
      ++swept_processes_;
    } else if (process.gone_ns == 0) {
      process.gone_ns = now_ns;
    } else if (process.gone_ns < record_ns) {
      next = processes_.erase(next);
      continue;
    }
    for (const uint64_t range : process.ranges) mark(range);
    ++next;
  }
}

// Every word of every sample passes here. They are read aligned, which a RISC-V core needs.
template <typename Word>
void StackScrubber::scrub(std::string& stack, uint64_t stack_pointer) const {
  const size_t padding = stack_pointer % sizeof(Word);
  if (padding != 0) stack.insert(0, padding, '\0');
  using Alias [[gnu::may_alias]] = Word;
  auto* at = reinterpret_cast<Alias*>(stack.data());
  const Alias* const end = at + stack.size() / sizeof(Word);
  const uint32_t* const has_code = has_code_.data();
  for (at += padding != 0; at < end; ++at) {
    const Word word = *at;
    if (word == 0 || word - stack_pointer < kStackReachBytes) continue;
    const uint32_t granule = (word >> kGranuleShift) % kGranules;
    if ((has_code[granule / 32] >> granule % 32 & 1) == 0) *at = kBlank;
  }
  stack.erase(0, padding);
}

template void StackScrubber::scrub<uint32_t>(std::string&, uint64_t) const;
template void StackScrubber::scrub<uint64_t>(std::string&, uint64_t) const;

}  // namespace flame
