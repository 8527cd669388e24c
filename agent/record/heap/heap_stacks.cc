#include "agent/record/heap/heap_stacks.h"

#include <bit>
#include <cstring>

#include "agent/perf/registers.h"

namespace flame::agent::heap {
namespace {

uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

// `step` is 0 for registers, which all count as lying at the stack pointer.
template <typename Word>
uint64_t hash_addresses(uint64_t hash, std::string_view words, uint64_t address, uint64_t step,
                        const wire::KeptWords& kept) {
  const auto* const first = static_cast<const char*>(__builtin_assume_aligned(words.data(), 4));
  for (size_t at = 0; at + sizeof(Word) <= words.size(); at += sizeof(Word), address += step) {
    Word word = 0;
    std::memcpy(&word, __builtin_assume_aligned(first + at, sizeof word), sizeof word);
    if (word != 0 && kept.keeps(word, address)) hash = mixed(hash + at, word);
  }
  return hash;
}

uint64_t hash_of(const wire::Sample& sample, std::string_view stack, const wire::KeptWords& kept) {
  const uint64_t sp =
      perf::register_value(sample.registers(), sample.register_mask(), perf::kStackPointer);
  uint64_t hash = hash_addresses<uint64_t>(stack.size(), sample.registers(), sp, 0, kept);
  hash = hash_addresses<uintptr_t>(hash, stack, sp, sizeof(uintptr_t), kept);
  for (const uint64_t address : sample.user_chain()) hash = mixed(hash, address);
  return hash;
}

}  // namespace

// So that damage to one chunk costs no stack of another. It also bounds this table.
void HeapStacks::follow_chunk(uint64_t chunk) {
  if (std::exchange(chunk_, chunk) != chunk) by_process_.clear();
}

uint32_t HeapStacks::find(const wire::Sample& sample, std::string_view stack,
                          perf::TracerOutput& output) {
  follow_chunk(output.writer().chunk());
  const auto& numbers = by_process_[sample.pid()];
  const auto known = numbers.find(hash_of(sample, stack, output.kept_words()));
  return known == numbers.end() ? 0 : known->second;
}

uint32_t HeapStacks::number_of(wire::Sample& sample, std::string_view stack,
                               perf::TracerOutput& output) {
  follow_chunk(output.writer().chunk());
  const uint64_t hash = hash_of(sample, stack, output.kept_words());
  auto& numbers = by_process_[sample.pid()];
  if (const auto known = numbers.find(hash); known != numbers.end()) return known->second;
  if (stack.data() != sample.stack().data()) sample.mutable_stack()->assign(stack);
  sample.set_heap_stack(written_ + 1);
  const uint64_t samples_before = output.writer().samples();
  output.write_sample(sample);
  if (output.writer().samples() == samples_before) return 0;
  return numbers[hash] = ++written_;
}

}  // namespace flame::agent::heap
