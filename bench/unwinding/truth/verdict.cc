#include "bench/unwinding/truth/verdict.h"

#include <algorithm>
#include <unordered_set>

namespace flame::truth {
namespace {

constexpr uint64_t kBelowSignature = (uint64_t{1} << 48) - 1;

bool is_inner_part(std::span<const uint64_t> frames, const Stack& stack) {
  return !frames.empty() && frames.size() <= stack.size() &&
         std::equal(frames.begin(), frames.end(), stack.begin(),
                    [](uint64_t frame, uint64_t address) { return address - frame <= 1; });
}

// Looks in all registers, and not only in those that the agent sends.
bool lacks_a_return_address(const Trace& trace, const State& state) {
  const arch::ArchInfo& info = arch::arch_info(trace.arch);
  const std::string memory = trace.memory_of(state);
  std::unordered_set<uint64_t> words;
  const auto add = [&](uint64_t word) { words.insert(info.code_at(word) & kBelowSignature); };
  std::ranges::for_each(state.registers.values, add);
  for (size_t offset = 0; offset < memory.size(); offset += info.word_bytes) {
    uint64_t word = 0;
    memory.copy(reinterpret_cast<char*>(&word), info.word_bytes, offset);
    add(word);
  }
  return !std::ranges::all_of(state.stack,
                              [&](uint64_t address) { return words.contains(address); });
}

}  // namespace

Verdict judge_stack(const Trace& trace, const State& state, std::span<const uint64_t> frames,
                    bool is_complete) {
  const bool is_on_stack = is_inner_part(frames, state.stack);
  const bool is_on_destination = is_inner_part(frames, state.destination);
  if (is_complete) {
    const size_t count = frames.size();
    const bool is_whole = (is_on_stack && (count == state.stack.size() ||
                                           std::ranges::count(state.other_roots, count) != 0)) ||
                          (is_on_destination && count == state.destination.size());
    return is_whole ? Verdict::kRight : Verdict::kFalse;
  }
  if (!is_on_stack && !is_on_destination) return Verdict::kFalse;
  const bool is_jumping = !state.destination.empty();
  return state.has_left_its_stack || (is_jumping && lacks_a_return_address(trace, state))
             ? Verdict::kErased
             : Verdict::kTruncated;
}

}  // namespace flame::truth
