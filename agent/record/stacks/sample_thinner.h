#pragma once

#include <cstdint>
#include <random>
#include <set>

namespace flame::agent::stacks {

// A recorded sample has a weight of 1. Of samples that weigh less, this keeps one per unit of total
// weight, at a random offset within the unit, so that periodic programs cause no bias.
class SampleThinner {
 public:
  // `worth` is at most 1.
  bool keeps(double worth);
  // For an event with a frequency. The kernel starts it at a period of 1, and shortens the period
  // again whenever the event becomes rare, so such samples represent almost nothing.
  double worth_of_period(uint64_t period);

 private:
  double draw() { return std::uniform_real_distribution<double>()(random_); }

  std::minstd_rand random_;
  double place_ = 0.5;  // The offset of the next kept sample in its unit.
  double until_next_ = place_;
  double periods_ = 0;
  double squared_periods_ = 0;
};

// Thins one CPU's samples of an event whose period restarts in each thread.
class FastPaceThinner {
 public:
  bool keeps(double worth, uint32_t tid);

 private:
  SampleThinner thinner_;
  std::set<uint32_t> sampled_threads_;
};

}  // namespace flame::agent::stacks
