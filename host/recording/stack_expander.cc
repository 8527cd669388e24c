#include "host/recording/stack_expander.h"

#include <utility>

namespace flame {

const wire::Sample& StackExpander::expand(const wire::Sample& sample, uint64_t damaged_bytes) {
  const auto& encoded = sample.unwound_stack();
  if (encoded.empty()) return sample;
  if (std::exchange(damaged_bytes_, damaged_bytes) != damaged_bytes) decoder_.lose_step();
  decoder_.decode({encoded.data(), static_cast<size_t>(encoded.size())}, stack_);

  expanded_ = sample;
  auto& numbers = *expanded_.mutable_unwound_stack();
  numbers.Clear();
  numbers.Add(static_cast<uint64_t>(stack_.end));
  numbers.Add(stack_.assumption);
  numbers.Add(stack_.frames.begin(), stack_.frames.end());
  return expanded_;
}

ExpandedStack expanded_stack(const wire::Sample& sample) {
  const std::span numbers(sample.unwound_stack().data(), sample.unwound_stack_size());
  return {static_cast<BoardEnd>(numbers[0]), static_cast<uint32_t>(numbers[1]), numbers.subspan(2)};
}

}  // namespace flame
