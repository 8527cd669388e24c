#include "agent/record/preload/sampling_budget.h"

#include <algorithm>

#include "common/base/nanoseconds.h"

namespace flame::agent::preload {
namespace {

constexpr double kLowestRate = 128;
constexpr double kCpuShare = 0.02;
// More is spent at first, until it is known whose blocks last.
constexpr double kFirstCpuShare = 0.05;
constexpr double kFirstSeconds = 2.5;
constexpr double kRingBytesPerSecond = 8 << 20;
// The allowance falls as a recording goes on, so that a night's file stays small.
constexpr double kFirstStacksPerSecond = 300;
constexpr double kFewestStacksPerSecond = 30;
constexpr double kSecondsToHalveStacks = 120;
// Stacks are written anew in each chunk, so they come in bursts.
constexpr double kSecondsOfStackBurst = 10;
constexpr std::array kPriceMemorySeconds = {0.5, 0.5, kSecondsOfStackBurst};

}  // namespace

void SamplingBudget::update(const Spending& spending, uint64_t passed_ns) {
  const double passed = static_cast<double>(passed_ns) / base::kNsPerSecond;
  seconds_ += passed;
  const double stacks_per_second = std::max(
      kFirstStacksPerSecond / (1 + seconds_ / kSecondsToHalveStacks), kFewestStacksPerSecond);
  const double burst = stacks_per_second * kSecondsOfStackBurst;
  const auto stacks = static_cast<double>(spending.new_stacks);
  excess_stacks_ = std::clamp(excess_stacks_ + stacks - stacks_per_second * passed, 0.0, 2 * burst);

  const std::array amounts = {static_cast<double>(spending.cpu_ns) / base::kNsPerSecond,
                              static_cast<double>(spending.ring_bytes), stacks};
  const std::array allowances = {seconds_ < kFirstSeconds ? kFirstCpuShare : kCpuShare,
                                 kRingBytesPerSecond,
                                 stacks_per_second * burst / std::max(excess_stacks_, 1.0)};
  rate_ = kHighestRate;
  for (size_t i = 0; i < prices_.size(); ++i) {
    Price& price = prices_[i];
    const double kept = kPriceMemorySeconds[i] / (kPriceMemorySeconds[i] + passed);
    price = {price.amount * kept + amounts[i], price.credit_bytes * kept + spending.credit_bytes};
    if (price.amount * spending.shares == 0) continue;
    rate_ = std::min(rate_, allowances[i] * price.credit_bytes / price.amount / spending.shares);
  }
  rate_ = std::max(rate_, kLowestRate);
}

}  // namespace flame::agent::preload
