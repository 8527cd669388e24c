#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "agent/probes/cache_chains.h"
#include "agent/probes/probe.h"

namespace flame::agent::probes {

// Four to an octave from `first`, a power of two: 4, 5, 6, 7, 8, 10, 12... From 16 Mi, where
// chains are slow to build, two.
std::vector<uint64_t> sweep_sizes(uint64_t first, uint64_t limit);

// Times chains, and keeps count of those that were wrong.
class ChainTimer {
 public:
  using Layout = std::function<void(Chain&, ChainRandom&)>;

  explicit ChainTimer(ProbeRun& run) : run_(run) {}

  // The best ns a load of each layout, which should come cheapest first. Those at the end that
  // the time does not reach are left out.
  std::vector<double> sweep(const std::vector<Layout>& layouts, uint64_t budget_ns);
  void report_checks();

 private:
  double time_once(const Layout& layout);

  ProbeRun& run_;
  ChainRandom random_;
  uint64_t broken_chains_ = 0;
  uint64_t stray_chases_ = 0;
};

}  // namespace flame::agent::probes
