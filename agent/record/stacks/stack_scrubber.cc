#include "agent/record/stacks/stack_scrubber.h"

#include <algorithm>
#include <cstring>

#include "agent/os/gone_processes.h"

namespace flame::agent::stacks {
namespace {

// Far past the copy, so that a frame pointer out there still shows the copy to be too short.
constexpr uint64_t kStackReachBytes = 1 << 20;
// On both sides: a prologue that probes a large frame keeps its place in a register, below sp.
constexpr uint64_t kRegisterReachBytes = 64 << 20;
constexpr size_t kKeptAfterLastAddressBytes = 256;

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
  for (uint64_t next = range >> 32; next <= last; next = (next | 31) + 1) {
    const uint32_t up_to_last = last > (next | 31) ? ~0U : ~0U >> (31 - last % 32);
    has_code_[next % kGranules / 32] |= ~0U << next % 32 & up_to_last;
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

[[gnu::always_inline]] inline bool StackScrubber::is_code(uint64_t word) const {
  const uint32_t granule = (word >> kGranuleShift) % kGranules;
  return (has_code_[granule / 32] >> granule % 32 & 1) != 0;
}

// What a function saves of its callers' frames lies above where it saves it.
template <typename Word>
void StackScrubber::scrub_words(std::span<char> bytes, uint64_t address) const {
  for (auto& [word] : slots_of<Word>(bytes)) {
    if (word != 0 && word - address >= kStackReachBytes && !is_code(word)) word = kBlank;
    address += sizeof(Word);
  }
}

template <typename Word>
void StackScrubber::scrub_piece(char* bytes, uint64_t address) {
  // Threads' stacks are whole mebibytes apart, and must not all collide in the cache.
  Piece& piece = pieces_[(address / kPieceBytes + (address >> 23) * 11) % kPieces];
  const uint64_t key = code_version_ << 4 | sizeof(Word);
  if (piece.address == address && piece.key == key &&
      std::memcmp(piece.before.data(), bytes, kPieceBytes) == 0) {
    std::memcpy(bytes, piece.after.data(), kPieceBytes);
    return;
  }
  piece.address = address;
  piece.key = key;
  std::memcpy(piece.before.data(), bytes, kPieceBytes);
  scrub_words<Word>({bytes, kPieceBytes}, address);
  std::memcpy(piece.after.data(), bytes, kPieceBytes);
}

template <typename Word>
void StackScrubber::scrub(std::string& stack, uint64_t stack_pointer) {
  const size_t padding = stack_pointer % sizeof(Word);
  if (padding != 0) stack.insert(0, padding, '\0');
  size_t done = padding != 0 ? sizeof(Word) : 0;
  while (done < stack.size()) {
    const uint64_t address = stack_pointer - padding + done;
    const size_t bytes = std::min<size_t>(kPieceBytes - address % kPieceBytes, stack.size() - done);
    if (bytes == kPieceBytes) {
      scrub_piece<Word>(&stack[done], address);
    } else {
      scrub_words<Word>({&stack[done], bytes}, address);
    }
    done += bytes;
  }
  stack.erase(0, padding);
}

template <typename Word>
void StackScrubber::scrub(std::string& stack, uint64_t stack_pointer, uint64_t first,
                          uint64_t last) {
  if (stack_pointer % sizeof(Word) != 0) return scrub<Word>(stack, stack_pointer);
  std::vector<std::pair<size_t, Word>> kept;
  const auto slots = slots_of<Word>(stack);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].word - first <= last - first) kept.emplace_back(i, slots[i].word);
  }
  scrub<Word>(stack, stack_pointer);
  for (const auto& [i, word] : kept) slots[i].word = word;
}

template <typename Word>
void StackScrubber::scrub_registers(std::string& registers, uint64_t stack_pointer,
                                    uint64_t pc) const {
  for (auto& [whole] : slots_of<uint64_t>(registers)) {
    const uint64_t word = static_cast<Word>(whole);
    const bool is_near_stack = word - stack_pointer + kRegisterReachBytes < 2 * kRegisterReachBytes;
    if (word != 0 && whole != pc && !is_near_stack && !is_code(word)) whole = kBlank;
  }
}

template <typename Word>
void StackScrubber::trim(std::string& stack, uint64_t stack_pointer) {
  if (stack_pointer % sizeof(Word) != 0) return;
  const auto slots = slots_of<Word>(stack);
  size_t words = slots.size();
  while (words > 0 && slots[words - 1].word <= kBlank) --words;
  stack.resize(std::min(stack.size(), words * sizeof(Word) + kKeptAfterLastAddressBytes));
}

template void StackScrubber::scrub<uint32_t>(std::string&, uint64_t);
template void StackScrubber::scrub<uint64_t>(std::string&, uint64_t);
template void StackScrubber::scrub<uint32_t>(std::string&, uint64_t, uint64_t, uint64_t);
template void StackScrubber::scrub<uint64_t>(std::string&, uint64_t, uint64_t, uint64_t);
template void StackScrubber::scrub_registers<uint32_t>(std::string&, uint64_t, uint64_t) const;
template void StackScrubber::scrub_registers<uint64_t>(std::string&, uint64_t, uint64_t) const;
template void StackScrubber::trim<uint32_t>(std::string&, uint64_t);
template void StackScrubber::trim<uint64_t>(std::string&, uint64_t);

}  // namespace flame::agent::stacks
