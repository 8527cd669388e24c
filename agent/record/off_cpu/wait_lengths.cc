#include "agent/record/off_cpu/wait_lengths.h"

#include <algorithm>

namespace flame::agent::off_cpu {
namespace {

constexpr int kHistogramBits = 3;
constexpr size_t kNearClasses = 2;
constexpr uint32_t kFewIsOneIn = 16;
constexpr uint32_t kEnoughToGoBy = 4;
// The counts are then halved, so that they follow a change of habit.
constexpr uint32_t kMostRemembered = 4096;

}  // namespace

void WaitLengths::add(uint64_t length_ns) {
  const size_t index = length_class(length_ns, kHistogramBits);
  if (index >= counts_.size()) counts_.resize(index + 1);
  ++counts_[index];
  if (++total_ < kMostRemembered) return;
  total_ = 0;
  for (uint16_t& count : counts_) total_ += count /= 2;
}

bool WaitLengths::are_few(size_t first_class, size_t end_class) const {
  uint32_t count = 0;
  for (size_t i = first_class; i < std::min(end_class, counts_.size()); ++i) count += counts_[i];
  return count < kEnoughToGoBy || count * kFewIsOneIn < total_;
}

bool WaitLengths::is_unusual(uint64_t length_ns) const {
  const size_t index = length_class(length_ns, kHistogramBits);
  return are_few(index - std::min(index, kNearClasses), index + kNearClasses + 1);
}

bool WaitLengths::is_overdue(uint64_t length_ns) const {
  return are_few(length_class(length_ns, kHistogramBits), SIZE_MAX);
}

}  // namespace flame::agent::off_cpu
