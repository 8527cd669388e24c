#include "agent/record/stacks/sample_thinner.h"

#include <algorithm>

namespace flame::agent::stacks {

bool SampleThinner::keeps(double worth) {
  if (worth >= 1) return true;
  until_next_ -= worth;
  if (until_next_ > 0) return false;
  const double rest_of_whole = 1 - place_;
  place_ = draw();
  until_next_ += rest_of_whole + place_;
  return true;
}

// Relative to the typical period so far. The period's usual variation around that value does not
// cost any sample.
double SampleThinner::worth_of_period(uint64_t period) {
  const auto events = static_cast<double>(std::max<uint64_t>(period, 1));
  periods_ += events;
  squared_periods_ += events * events;
  return std::min(1.0, 2 * events * periods_ / squared_periods_);
}

// A thread's time after its last sample is never seen, so its first sample makes up for that.
bool FastPaceThinner::keeps(double worth, uint32_t tid) {
  constexpr size_t kMostSampledThreads = 8192;
  constexpr double kWorthOfFirst = 1.5;
  if (sampled_threads_.size() == kMostSampledThreads) sampled_threads_.clear();
  return thinner_.keeps(sampled_threads_.insert(tid).second ? kWorthOfFirst * worth : worth);
}

}  // namespace flame::agent::stacks
