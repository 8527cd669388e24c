#pragma once

#include <cstdint>
#include <optional>

#include "proto/bench.pb.h"

namespace flame::agent::bench {

// One timed chain of instructions, each of which waits for the one before.
struct ClockTrial {
  uint64_t instructions = 0;
  uint64_t elapsed_ns = 0;
  std::optional<uint64_t> cycles;  // If a counter ran for the whole of it.
};

// Keeps the fastest trial, since an interruption can only slow one.
class ClockEstimate {
 public:
  void add(const ClockTrial& trial);
  wire::ClockReading reading() const;

 private:
  double counted_mhz_ = 0;
  double chain_mhz_ = 0;
};

// The clock of the core that the calling thread is pinned to, which it keeps busy for `busy_ns`.
wire::ClockReading measure_clock(uint64_t busy_ns);

}  // namespace flame::agent::bench
