#pragma once

#include <atomic>

#include "agent/bench/pinned_run.h"

namespace flame::agent::bench {

class BenchSink {
 public:
  virtual ~BenchSink() = default;
  virtual void on_record(const wire::BenchRecord& record) = 0;
  // As each step begins, and about once a second during it.
  virtual void on_progress(const wire::BenchProgress& progress) = 0;
};

// Where a probe runs: on one core of each cluster, then on all, or just once on all; only ever on
// `allowed` CPUs.
std::vector<std::vector<uint32_t>> placements(const probes::Probe& probe,
                                              const wire::BoardFacts& board,
                                              const std::vector<uint32_t>& allowed);

// Gives the sink a header and each result, on the calling thread. Returns the closing record, for
// the caller to pass on once it is ready for another run.
wire::BenchRecord run_bench(const std::vector<probes::Probe>& probes, const BenchContext& context,
                            const std::atomic<bool>& stop, BenchSink& sink);

}  // namespace flame::agent::bench
