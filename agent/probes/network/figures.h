#pragma once

#include "agent/probes/probe.h"
#include "common/probes/network_bench.h"

namespace flame::agent::probes {

// The mean rate, with that of each interval as its repeats and its curve, and the retransmits.
// `direction` starts the metrics' names.
void add_transfer_figures(const std::string& direction, const flame::probes::Transfer& transfer,
                          wire::ProbeResult& result);

// Each round holds the times of its round trips as repeats, and gives each figure one repeat.
void add_round_trip_figures(const std::vector<wire::Measurement>& rounds,
                            wire::ProbeResult& result);

// What lies between the two ends. A direct link has no caveat and no note.
struct LinkPath {
  wire::Caveat caveat = wire::CAVEAT_NONE;
  std::string note;
};
LinkPath describe_path(const net::SocketAddress& own, const net::SocketAddress& peer,
                       const flame::probes::FollowerEnd& host);

}  // namespace flame::agent::probes
