#include "agent/record/preload/sampling_budget.h"

#include <algorithm>

#include "common/base/nanoseconds.h"

namespace flame::agent::preload {
namespace {

constexpr double kLowestRate = 128;
constexpr double kCpuShare = 0.02;
constexpr double kRingBytesPerSecond = 8 << 20;
// The allowance falls as a recording goes on, so that a night's file stays small.
constexpr double kFirstStacksPerSecond = 300;
constexpr double kFewestStacksPerSecond = 30;
constexpr double kSecondsToHalveStacks = 120;
// Stacks are written anew in each chunk, so they come in bursts.
constexpr std::array kSecondsToEvenOut = {2.0, 1.0, 10.0};

}  // namespace

void SamplingBudget::update(const Cost& cost, uint64_t passed_ns) {
  const double passed = static_cast<double>(std::max<uint64_t>(passed_ns, 1)) / base::kNsPerSecond;
  seconds_ += passed;
  const double stacks_per_second = std::max(
      kFirstStacksPerSecond / (1 + seconds_ / kSecondsToHalveStacks), kFewestStacksPerSecond);
  const std::array spent = {static_cast<double>(cost.cpu_ns) / base::kNsPerSecond / kCpuShare,
                            static_cast<double>(cost.ring_bytes) / kRingBytesPerSecond,
                            static_cast<double>(cost.new_stacks) / stacks_per_second};
  double load = 0;
  for (size_t i = 0; i < spent.size(); ++i) {
    // While there are savings, any pace will do. In debt, it must be below the allowance.
    debts_[i] = std::clamp(debts_[i] + spent[i] - passed, 0.0, 1.75 * kSecondsToEvenOut[i]);
    const double used = debts_[i] / kSecondsToEvenOut[i];
    load = std::max(load, spent[i] / passed * std::min(used * used, 4.0));
  }
  rate_ = std::clamp(rate_ * std::clamp(2 / (1 + load), 0.6, 1.15), kLowestRate, kHighestRate);
}

}  // namespace flame::agent::preload
