#include "bench/unwinding/truth/verdict.h"

#include <algorithm>
#include <map>
#include <utility>

namespace flame::truth {
namespace {

constexpr uint64_t kMaxFiberRootBytes = 32;
constexpr uint64_t kBelowSignature = (uint64_t{1} << 48) - 1;

bool is_inner_part(std::span<const uint64_t> frames, const Stack& stack) {
  return !frames.empty() && frames.size() <= stack.size() &&
         std::equal(frames.begin(), frames.end(), stack.begin(),
                    [](uint64_t frame, uint64_t address) { return address - frame <= 1; });
}

Stack words_of(const Trace& trace, const State& state) {
  const size_t word_bytes = arch::arch_info(trace.arch).word_bytes;
  const std::string memory = trace.memory_of(state);
  Stack words(memory.size() / word_bytes);
  for (size_t i = 0; i < words.size(); ++i)
    memory.copy(reinterpret_cast<char*>(&words[i]), word_bytes, i * word_bytes);
  return words;
}

// Looks in all registers, and not only in those that the agent sends.
bool holds(const Trace& trace, const State& state, uint64_t return_address) {
  const auto is_it = [&](uint64_t word) {
    return (arch::arch_info(trace.arch).code_at(word) & kBelowSignature) == return_address;
  };
  return std::ranges::any_of(state.registers.values, is_it) ||
         std::ranges::any_of(words_of(trace, state), is_it);
}

// `states` starts at the first instruction of the function that jumps.
void mark_rewritten_frame(const Trace& trace, std::span<State> states) {
  const arch::ArchInfo& info = arch::arch_info(trace.arch);
  const State& entry = states.front();
  std::map<uint64_t, uint64_t> saved;  // By address, as at the function's first call.
  uint64_t own_sp = 0;
  bool has_called = false;
  for (State& state : states) {
    const uint64_t sp = state.registers[info.sp];
    const Stack words = words_of(trace, state);
    if (state.stack.size() == entry.stack.size()) {
      // The lazy binder may have come and gone before the function itself.
      if (std::exchange(own_sp, sp) != sp && !state.has_left_its_stack) has_called = false;
    } else if (!std::exchange(has_called, true)) {
      saved.clear();
      for (size_t i = 0; i < words.size(); ++i) {
        const uint64_t address = sp + i * info.word_bytes;
        const bool is_link = info.code_at(words[i]) == entry.stack[1];
        if (address >= own_sp && address <= entry.registers[info.sp] &&
            (is_link || (words[i] == entry.registers[info.fp] && words[i] != 0))) {
          saved[address] = words[i];
        }
      }
    }
    state.has_left_its_stack |= has_called && std::ranges::any_of(saved, [&](const auto& slot) {
                                  const uint64_t index = (slot.first - sp) / info.word_bytes;
                                  return index < words.size() && words[index] != slot.second;
                                });
  }
}

}  // namespace

void mark_rewritten_frames(Trace& trace) {
  const auto is_jumping = [](const State& state) { return !state.destination.empty(); };
  for (auto end = trace.states.begin(); end != trace.states.end();) {
    const auto start = std::find_if(end, trace.states.end(), is_jumping);
    end = std::find_if_not(start, trace.states.end(), is_jumping);
    if (start != end && start->stack.size() > 1) mark_rewritten_frame(trace, {start, end});
  }
}

Verdict judge_stack(const Trace& trace, const State& state, std::span<const uint64_t> frames,
                    bool is_complete) {
  const bool has_left_root =
      state.finished_root != 0 && state.stack.back() - state.finished_root > kMaxFiberRootBytes;
  if (has_left_root && frames.size() == state.stack.size() + 1 &&
      state.finished_root - frames.back() <= 1)
    frames = frames.first(state.stack.size());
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
  const bool is_erased =
      state.has_left_its_stack ||
      (frames.size() < state.stack.size() && !holds(trace, state, state.stack[frames.size()]));
  return is_erased ? Verdict::kErased : Verdict::kTruncated;
}

}  // namespace flame::truth
