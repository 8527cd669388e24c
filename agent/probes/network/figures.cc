#include "agent/probes/network/figures.h"

#include "agent/probes/measurements.h"
#include "common/probes/repeats.h"

namespace flame::agent::probes {
namespace {

double mbit_per_s(uint64_t bytes, uint64_t time_ns) {
  return 8e3 * static_cast<double>(bytes) / static_cast<double>(time_ns);
}

}  // namespace

void add_transfer_figures(const std::string& direction, const flame::probes::Transfer& transfer,
                          wire::ProbeResult& result) {
  wire::Measurement& rate =
      add_measurement(result, direction + "_mbit_per_s", "Mbit/s",
                      mbit_per_s(transfer.received_bytes, transfer.elapsed_ns));
  wire::Curve& curve = *result.add_curves();
  curve.set_name(rate.metric());
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint64_t bytes = 0;
  for (size_t i = 0; i < transfer.interval_bytes.size(); ++i) {
    bytes += transfer.interval_bytes[i];
    end_ns = std::min(end_ns + transfer.interval_ns, transfer.elapsed_ns);
    // A short rest joins the interval before it, since alone it would be noise.
    const bool is_last = i + 1 == transfer.interval_bytes.size();
    if (!is_last && transfer.elapsed_ns - end_ns < transfer.interval_ns / 2) continue;
    rate.add_repeats(mbit_per_s(std::exchange(bytes, 0), end_ns - start_ns));
    curve.add_x(static_cast<double>(end_ns) / 1e9);
    start_ns = end_ns;
  }
  *curve.mutable_y() = rate.repeats();

  if (transfer.retransmits) {
    add_measurement(result, direction + "_retransmits", "",
                    static_cast<double>(*transfer.retransmits));
  } else {
    result.add_notes(direction + "_retransmits is unknown: the sender's kernel does not say");
  }
  auto& parameters = *result.mutable_parameters();
  parameters[direction + "_bytes"] = std::to_string(transfer.received_bytes);
  parameters[direction + "_compared_bytes"] = std::to_string(transfer.compared_bytes);
}

void add_round_trip_figures(const std::vector<wire::Measurement>& rounds,
                            wire::ProbeResult& result) {
  wire::Measurement all;
  for (const wire::Measurement& round : rounds) all.MergeFrom(round);
  for (const auto& [metric, share] :
       {std::pair("rtt_p50_ms", 0.5), {"rtt_p99_ms", 0.99}, {"rtt_min_ms", 0.0}}) {
    wire::Measurement& figure =
        add_measurement(result, metric, "ms", flame::probes::quantile(all, share));
    for (const wire::Measurement& round : rounds)
      figure.add_repeats(flame::probes::quantile(round, share));
  }
  (*result.mutable_parameters())["round_trips"] = std::to_string(all.repeats_size());
}

LinkPath describe_path(const net::SocketAddress& own, const net::SocketAddress& peer,
                       const flame::probes::FollowerEnd& host) {
  if (peer.has_ip(host.ip) && peer.port() == host.port) {
    if (!net::is_loopback(host.ip) && !own.has_ip(host.ip)) return {};
    return {wire::CAVEAT_ONE_MACHINE,
            "the host and the board are one machine, so the link is its loopback"};
  }
  const bool is_relayed = net::is_loopback(host.ip) || net::is_loopback(peer.ip());
  return {wire::CAVEAT_RELAY,
          std::string(is_relayed ? "the link passes through a port forward or tunnel"
                                 : "the link passes through NAT or a proxy") +
              ", which may be what limits it; a sender sees only the retransmits before any relay"};
}

}  // namespace flame::agent::probes
