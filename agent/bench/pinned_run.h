#pragma once

#include <atomic>
#include <memory>

#include "agent/probes/probe.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::bench {

// Not an Error, so that a probe that catches those lets it pass.
struct BenchInterrupted : std::exception {};

class UserProgram;

// What all the probes of one benchmark share.
struct BenchContext {
  bool quick = false;
  flame::probes::ProbeSettings settings;
  probes::HostPeer* host = nullptr;
  std::shared_ptr<const UserProgram> program;  // If so, it is the only probe.
};

// Runs the probe on `cpus`, between two readings of the clock, on a thread that may be left pinned.
// A probe that cannot run gives a result with an error. Throws BenchInterrupted.
wire::ProbeResult run_pinned(const probes::Probe& probe, const std::vector<uint32_t>& cpus,
                             const wire::BoardFacts& board, const BenchContext& context,
                             const std::atomic<bool>& stop);

}  // namespace flame::agent::bench
