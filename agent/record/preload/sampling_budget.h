#pragma once

#include <array>
#include <cstdint>

namespace flame::agent::preload {

// Keeps what all the heap's samples cost within bounds, by the rate that it allows each site.
class SamplingBudget {
 public:
  // What has been spent since the last update.
  struct Cost {
    uint64_t cpu_ns = 0;  // The agent's and the programs'.
    uint64_t ring_bytes = 0;
    uint64_t new_stacks = 0;  // They are most of the recording's size.
  };

  void update(const Cost& cost, uint64_t passed_ns);
  // In the bytes of a site's credit.
  double site_bytes_per_second() const { return rate_; }

 private:
  static constexpr double kHighestRate = 1 << 20;

  double rate_ = kHighestRate;
  double seconds_ = 0;
  std::array<double, 3> debts_{};  // For each part of a Cost, in seconds of its allowance.
};

}  // namespace flame::agent::preload
