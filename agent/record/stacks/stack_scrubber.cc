#include "agent/record/stacks/stack_scrubber.h"

#include <algorithm>
#include <span>

#include "agent/os/gone_processes.h"

namespace flame::agent::stacks {
namespace {

// On both sides: a prologue that probes a large frame keeps its place in a register, below sp.
constexpr uint64_t kRegisterReachBytes = 64 << 20;
constexpr int kGranuleShift = wire::KeptWords::kGranuleShift;

// Words are read aligned, which a RISC-V core needs.
template <typename Word>
struct [[gnu::may_alias]] Slot {
  Word word;
};

template <typename Word>
std::span<Slot<Word>> slots_of(std::span<char> bytes) {
  return {reinterpret_cast<Slot<Word>*>(bytes.data()), bytes.size() / sizeof(Word)};
}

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
  ++code_version_;
  ++changes_;
}

void StackScrubber::on_fork(uint32_t parent_pid, uint32_t pid) {
  if (pid == parent_pid) return;
  processes_[pid] = {.ranges = processes_[parent_pid].ranges};
  ++changes_;
}

void StackScrubber::mark(uint64_t range) {
  const uint64_t last = (range >> 32) + static_cast<uint32_t>(range);
  for (uint64_t next = range >> 32; next <= last; next = (next | 63) + 1) {
    const uint64_t up_to_last = last > (next | 63) ? UINT64_MAX : UINT64_MAX >> (63 - last % 64);
    has_code_[next % kGranules / 64] |= UINT64_MAX << next % 64 & up_to_last;
  }
}

void StackScrubber::sweep(uint64_t record_ns, uint64_t now_ns,
                          const std::function<bool(uint32_t)>& is_gone) {
  std::ranges::fill(has_code_, 0);
  ++code_version_;
  changes_ = swept_processes_ = 0;
  os::forget_gone(processes_, record_ns, now_ns, is_gone);
  for (const auto& [pid, process] : processes_) {
    swept_processes_ += process.gone_ns == 0;
    for (const uint64_t range : process.ranges) mark(range);
  }
}

template <typename Word>
void StackScrubber::scrub_registers(std::string& registers, uint64_t stack_pointer,
                                    uint64_t pc) const {
  const wire::KeptWords words = kept();
  for (auto& [whole] : slots_of<uint64_t>(registers)) {
    const uint64_t word = static_cast<Word>(whole);
    const bool is_near_stack = word - stack_pointer + kRegisterReachBytes < 2 * kRegisterReachBytes;
    if (word != 0 && whole != pc && !is_near_stack && !words.is_code(word))
      whole = wire::kBlankWord;
  }
}

template <typename Word>
void scrub(std::string& stack, uint64_t stack_pointer, const wire::KeptWords& kept) {
  const size_t padding = stack_pointer % sizeof(Word);
  stack.insert(0, padding, '\0');
  uint64_t address = stack_pointer - padding;
  for (auto& [word] : slots_of<Word>(stack)) {
    if (address >= stack_pointer && !kept.keeps(word, address)) word = wire::kBlankWord;
    address += sizeof(Word);
  }
  stack.erase(0, padding);
}

template void StackScrubber::scrub_registers<uint32_t>(std::string&, uint64_t, uint64_t) const;
template void StackScrubber::scrub_registers<uint64_t>(std::string&, uint64_t, uint64_t) const;
template void scrub<uint32_t>(std::string&, uint64_t, const wire::KeptWords&);
template void scrub<uint64_t>(std::string&, uint64_t, const wire::KeptWords&);

}  // namespace flame::agent::stacks
