#include <future>
#include <system_error>

#include "agent/probes/measurements.h"
#include "agent/probes/network/figures.h"
#include "agent/probes/network/host_peer.h"
#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/probes/probe_settings.h"

namespace flame {
namespace {

constexpr uint64_t kQuickTransferMs = 300;
constexpr size_t kRounds = 5;
constexpr std::chrono::milliseconds kRoundTime{400};
constexpr std::chrono::milliseconds kQuickRoundTime{30};
constexpr std::chrono::seconds kLoopbackConnectTime{5};

void report(ProbeRun& run, const std::string& direction, const Transfer& transfer) {
  run.check(direction + "_bytes", std::to_string(transfer.received_bytes),
            std::to_string(transfer.sent_bytes));
  run.check(direction + "_wrong_blocks", std::to_string(transfer.wrong_blocks), "0");
  add_transfer_figures(direction, transfer, run.result());
}

void measure_round_trips(ProbeRun& run, PlainSocket& socket) {
  std::vector<wire::Measurement> rounds(kRounds);
  for (wire::Measurement& round : rounds) {
    const Deadline end = deadline_in(run.quick() ? kQuickRoundTime : kRoundTime);
    do {
      round.add_repeats(static_cast<double>(time_round_trip_ns(socket)) / kNsPerMs);
    } while (!has_passed(end));
  }
  add_round_trip_figures(rounds, run.result());
}

wire::Caveat note_path(ProbeRun& run, PlainSocket& socket) {
  const SocketAddress own = SocketAddress::own(socket.fd()).value_or(SocketAddress());
  const SocketAddress peer = SocketAddress::peer(socket.fd()).value_or(SocketAddress());
  const LinkPath path = describe_path(own, peer, ask_follower_end(socket));
  if (!path.note.empty()) run.result().add_notes(path.note);
  return path.caveat;
}

void add_omission(wire::ProbeResult& result, const std::string& note) {
  result.add_notes(note);
  result.add_omissions(note);
}

// Round trips come first, while the link's queues are empty.
void measure_link(ProbeRun& run, uint64_t time_ms, const StopCheck& check) {
  if (!run.host()) throw Error("no host asked for this run; use flamehost bench for that");
  PlainSocket socket = run.host()->await_connection(run.settings().network_port, check);
  wire::Caveat caveat = wire::CAVEAT_NONE;
  try {
    caveat = note_path(run, socket);
    measure_round_trips(run, socket);
    report(run, "to_host", send_to_follower(socket, time_ms));
    report(run, "from_host", receive_from_follower(socket, time_ms));
    dismiss_follower(socket);
  } catch (const Error& error) {
    std::string note = std::string("the test of the link broke off: ") + error.what();
    if (const auto cause = run.host()->await_refusal(check)) note += "; on the host, " + *cause;
    add_omission(run.result(), note);
  }
  set_caveat(run.result(), caveat);
}

// Any program on the board could connect first.
UniqueFd accept_from(const UniqueFd& listener, const SocketAddress& caller,
                     const StopCheck& check) {
  for (const Deadline end = deadline_in(kLoopbackConnectTime); !has_passed(end); check()) {
    UniqueFd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const std::optional<SocketAddress> peer = SocketAddress::peer(socket.get());
    if (peer && peer->has_ip(caller.ip()) && peer->port() == caller.port()) return socket;
  }
  throw Error("the agent's connection to itself did not arrive");
}

void measure_loopback(ProbeRun& run, uint64_t time_ms, const StopCheck& check) {
  UniqueFd listener = SocketAddress::loopback().listen();
  UniqueFd near = SocketAddress::own(listener.get())
                      .value_or(SocketAddress())
                      .connect(deadline_in(kLoopbackConnectTime), check);
  UniqueFd far =
      accept_from(listener, SocketAddress::own(near.get()).value_or(SocketAddress()), check);
  listener.reset();

  // Each end closes as its owner unwinds, which ends the other's wait.
  const std::future<void> follower = std::async(std::launch::async, [&] {
    PlainSocket socket(std::move(far), check);
    follow_orders(socket, time_ms);
  });
  PlainSocket socket(std::move(near), check);
  report(run, "loopback", receive_from_follower(socket, time_ms));
  dismiss_follower(socket);
}

}  // namespace

template <>
void run_probe<probe_index("network")>(ProbeRun& run) {
  uint64_t time_ms = std::min(run.settings().time_ms, kLongestTransferMs);
  if (time_ms == 0) time_ms = run.quick() ? kQuickTransferMs : kDefaultTransferMs;
  wire::ProbeResult& result = run.result();
  set_parameter(run, "time_ms", time_ms);
  set_parameter(run, "write_bytes", kBlockBytes);

  const StopCheck check = [&run] { run.throw_if_interrupted(); };
  try {
    measure_link(run, time_ms, check);
  } catch (const Error& error) {
    add_omission(result, std::string("the link was not measured, only loopback: ") + error.what());
  }
  try {
    measure_loopback(run, time_ms, check);
  } catch (const Error& error) {
    check();
    const std::string problem = std::string("loopback was not measured: ") + error.what() +
                                "; if it is down, run `ip link set lo up` on the board";
    if (result.measurements().empty()) throw Error(problem);
    add_omission(result, problem);
  } catch (const std::system_error&) {
    const char* problem = "loopback was not measured: the board refused the agent another thread";
    if (result.measurements().empty()) throw Error(problem);
    add_omission(result, problem);
  }
}

}  // namespace flame
