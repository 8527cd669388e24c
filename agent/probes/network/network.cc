#include <future>
#include <system_error>

#include "agent/os/system.h"
#include "agent/probes/measurements.h"
#include "agent/probes/network/figures.h"
#include "agent/probes/network/host_peer.h"
#include "common/base/error.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::probes {
namespace {

constexpr uint64_t kQuickTransferMs = 300;
constexpr size_t kRounds = 5;
constexpr std::chrono::milliseconds kRoundTime{400};
constexpr std::chrono::milliseconds kQuickRoundTime{30};
constexpr std::chrono::seconds kLoopbackConnectTime{5};

void report(ProbeRun& run, const std::string& direction, const flame::probes::Transfer& transfer) {
  run.check(direction + "_bytes", std::to_string(transfer.received_bytes),
            std::to_string(transfer.sent_bytes));
  run.check(direction + "_wrong_blocks", std::to_string(transfer.wrong_blocks), "0");
  add_transfer_figures(direction, transfer, run.result());
}

void measure_round_trips(ProbeRun& run, net::PlainSocket& socket) {
  std::vector<wire::Measurement> rounds(kRounds);
  for (wire::Measurement& round : rounds) {
    const net::Deadline end = net::deadline_in(run.quick() ? kQuickRoundTime : kRoundTime);
    do {
      round.add_repeats(static_cast<double>(flame::probes::time_round_trip_ns(socket)) /
                        base::kNsPerMs);
    } while (!net::has_passed(end));
  }
  add_round_trip_figures(rounds, run.result());
}

wire::Caveat note_path(ProbeRun& run, net::PlainSocket& socket) {
  const net::SocketAddress own =
      net::SocketAddress::own(socket.fd()).value_or(net::SocketAddress());
  const net::SocketAddress peer =
      net::SocketAddress::peer(socket.fd()).value_or(net::SocketAddress());
  const LinkPath path = describe_path(own, peer, flame::probes::ask_follower_end(socket));
  if (!path.note.empty()) run.result().add_notes(path.note);
  return path.caveat;
}

void add_omission(wire::ProbeResult& result, const std::string& note) {
  result.add_notes(note);
  result.add_omissions(note);
}

// Round trips come first, while the link's queues are empty.
void measure_link(ProbeRun& run, uint64_t time_ms, const net::StopCheck& check) {
  if (!run.host()) throw base::Error("no host asked for this run; use flamehost bench for that");
  net::PlainSocket socket = run.host()->await_connection(run.settings().network_port, check);
  wire::Caveat caveat = wire::CAVEAT_NONE;
  try {
    caveat = note_path(run, socket);
    measure_round_trips(run, socket);
    report(run, "to_host", flame::probes::send_to_follower(socket, time_ms));
    report(run, "from_host", flame::probes::receive_from_follower(socket, time_ms));
    flame::probes::dismiss_follower(socket);
  } catch (const base::Error& error) {
    std::string note = std::string("the test of the link broke off: ") + error.what();
    if (const auto cause = run.host()->await_refusal(check)) note += "; on the host, " + *cause;
    add_omission(run.result(), note);
  }
  set_caveat(run.result(), caveat);
}

// Any program on the board could connect first.
base::UniqueFd accept_from(const base::UniqueFd& listener, const net::SocketAddress& caller,
                           const net::StopCheck& check) {
  for (const net::Deadline end = net::deadline_in(kLoopbackConnectTime); !net::has_passed(end);
       check()) {
    base::UniqueFd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const std::optional<net::SocketAddress> peer = net::SocketAddress::peer(socket.get());
    if (peer && peer->has_ip(caller.ip()) && peer->port() == caller.port()) return socket;
  }
  throw base::Error("the agent's connection to itself did not arrive");
}

void measure_loopback(ProbeRun& run, uint64_t time_ms, const net::StopCheck& check) {
  base::UniqueFd listener = net::SocketAddress::loopback().listen();
  base::UniqueFd near = net::SocketAddress::own(listener.get())
                            .value_or(net::SocketAddress())
                            .connect(net::deadline_in(kLoopbackConnectTime), check);
  base::UniqueFd far = accept_from(
      listener, net::SocketAddress::own(near.get()).value_or(net::SocketAddress()), check);
  listener.reset();

  // Each end closes as its owner unwinds, which ends the other's wait.
  const std::future<void> follower = std::async(std::launch::async, [&] {
    net::PlainSocket socket(std::move(far), check);
    flame::probes::follow_orders(socket, time_ms);
  });
  net::PlainSocket socket(std::move(near), check);
  report(run, "loopback", flame::probes::receive_from_follower(socket, time_ms));
  flame::probes::dismiss_follower(socket);
}

}  // namespace

template <>
void run_probe<flame::probes::probe_index("network")>(ProbeRun& run) {
  uint64_t time_ms = std::min(run.settings().time_ms, flame::probes::kLongestTransferMs);
  if (time_ms == 0) time_ms = run.quick() ? kQuickTransferMs : flame::probes::kDefaultTransferMs;
  wire::ProbeResult& result = run.result();
  set_parameter(run, "time_ms", time_ms);
  set_parameter(run, "write_bytes", flame::probes::kBlockBytes);

  const net::StopCheck check = [&run] { run.throw_if_interrupted(); };
  try {
    measure_link(run, time_ms, check);
  } catch (const base::Error& error) {
    add_omission(result, std::string("the link was not measured, only loopback: ") + error.what());
  }
  try {
    measure_loopback(run, time_ms, check);
  } catch (const base::Error& error) {
    check();
    const std::string problem = std::string("loopback was not measured: ") + error.what() +
                                "; if it is down, run `ip link set lo up` on the board";
    if (result.measurements().empty()) throw base::Error(problem);
    add_omission(result, problem);
  } catch (const std::system_error&) {
    const char* problem = "loopback was not measured: the board refused the agent another thread";
    if (result.measurements().empty()) throw base::Error(problem);
    add_omission(result, problem);
  }
}

}  // namespace flame::agent::probes
