#pragma once

#include <array>
#include <cstdint>

namespace flame::agent::preload {

// Keeps what all the heap's samples cost within bounds, by the rate that it allows each site. Sites
// are charged in bytes of credit, and it learns what those cost on this board.
class SamplingBudget {
 public:
  // Since the last update.
  struct Spending {
    uint64_t cpu_ns = 0;  // The agent's and the programs'.
    uint64_t ring_bytes = 0;
    uint64_t new_stacks = 0;  // They are most of the recording's size.
    double credit_bytes = 0;
    double shares = 0;  // How many times the sites would have spent their rate.
  };

  void update(const Spending& spending, uint64_t passed_ns);
  double site_bytes_per_second() const { return rate_; }

 private:
  static constexpr double kHighestRate = 1 << 20;

  // Two sums that fade.
  struct Price {
    double amount = 0;
    double credit_bytes = 0;
  };

  double rate_ = kHighestRate;
  double seconds_ = 0;
  double excess_stacks_ = 0;
  std::array<Price, 3> prices_;
};

}  // namespace flame::agent::preload
