#include "agent/probes/network/host_peer.h"

#include <poll.h>

#include <array>
#include <cstdlib>

#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/base/random.h"
#include "common/probes/network_bench.h"

namespace flame::agent::probes {
namespace {

// A host that cannot connect says so sooner than this; one that knows no such test says nothing.
constexpr std::chrono::seconds kHostTime{10};
constexpr std::chrono::milliseconds kRefusalTime{500};
constexpr size_t kMaxCallers = 16;

std::string make_ticket() {
  std::string ticket(flame::probes::kTicketBytes, '\0');
  if (!base::fill_random(reinterpret_cast<unsigned char*>(ticket.data()), ticket.size())) {
    throw base::errno_error("cannot make a random ticket");
  }
  return ticket;
}

}  // namespace

// Hears all callers at once, so that one that is silent holds nobody up.
class HostPeer::ExtraPort {
 public:
  ExtraPort(HostPeer& peer, const net::SocketAddress& where)
      : peer_(peer), listener_(where.listen()) {}

  net::SocketAddress address() const {
    return net::SocketAddress::own(listener_.get()).value_or(net::SocketAddress());
  }

  void serve() {
    for (size_t turn = 0; turn < kMaxCallers / 2; ++turn) accept();
    for (Caller& caller : callers_) {
      if (caller.socket) hear(caller);
    }
  }

 private:
  struct Caller {
    base::UniqueFd socket;
    std::array<char, flame::probes::kGreetingBytes> greeting{};
    size_t bytes = 0;
  };

  // The oldest makes way.
  void accept() {
    base::UniqueFd socket(
        ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    const std::optional<net::SocketAddress> from = net::SocketAddress::peer(socket.get());
    const std::optional<net::SocketAddress>& host = peer_.route_.host;
    if (!from || (host && !from->has_ip(host->ip()))) return;
    callers_[accepted_++ % kMaxCallers] = {std::move(socket)};
  }

  void hear(Caller& caller) {
    const ssize_t count = ::read(caller.socket.get(), &caller.greeting[caller.bytes],
                                 flame::probes::kGreetingBytes - caller.bytes);
    if (count < 0 && errno == EAGAIN) return;
    if (count > 0 && (caller.bytes += count) < flame::probes::kGreetingBytes) return;
    peer_.admit({caller.greeting.data(), caller.bytes}, caller.socket);
    caller.socket.reset();
  }

  HostPeer& peer_;
  base::UniqueFd listener_;
  std::array<Caller, kMaxCallers> callers_;
  size_t accepted_ = 0;
};

// Not SSH_CONNECTION itself, which `local` inherits where the user has logged in to the host.
HostRoute route_of_login() {
  const char* variable = std::getenv("FLAME_SSH_CONNECTION");
  std::string_view words = variable ? variable : "";
  const auto host = net::SocketAddress::parse(std::string(os::take_word(words)));
  const uint16_t host_port = base::parse_number<uint16_t>(os::take_word(words)).value_or(0);
  const auto own = net::SocketAddress::parse(std::string(os::take_word(words)));
  return own && host ? HostRoute{*own, host->with_port(host_port)} : HostRoute{};
}

net::PlainSocket HostPeer::await_connection(uint16_t port, const net::StopCheck& check) {
  wire::NetworkOffer offer;
  std::optional<ExtraPort> extra;
  if (route_.own.port() == 0 || (port != 0 && port != route_.own.port())) {
    try {
      extra.emplace(*this, route_.own.with_port(port));
    } catch (const base::Error& error) {
      throw base::Error(error.what() + std::string("; choose another port with --network-port"));
    }
    offer.set_port(extra->address().port());
  }
  offer.add_addresses((extra ? extra->address() : route_.own).text());
  offer.set_ticket(make_ticket());
  expect(offer.ticket());
  invite_(offer);

  base::UniqueFd admitted;
  try {
    admitted = await_admission(extra ? &*extra : nullptr, check);
  } catch (...) {
    expect("");
    throw;
  }
  extra.reset();
  net::PlainSocket socket(std::move(admitted), check);
  const std::string answer = flame::probes::answer_for(offer.ticket());
  socket.write(answer.data(), answer.size());
  return socket;
}

base::UniqueFd HostPeer::await_admission(ExtraPort* extra, const net::StopCheck& check) {
  const net::Deadline deadline = net::deadline_in(kHostTime);
  while (!net::has_passed(deadline)) {
    check();
    ::poll(nullptr, 0, net::kStopCheckMs);
    if (extra) extra->serve();
    const std::lock_guard lock(mutex_);
    if (refusal_) throw base::Error(*refusal_);
    if (admitted_) return std::move(admitted_);
  }
  throw base::Error("the host did not connect; check that it can reach the board");
}

std::optional<std::string> HostPeer::await_refusal(const net::StopCheck& check) {
  for (const net::Deadline deadline = net::deadline_in(kRefusalTime); !net::has_passed(deadline);
       check()) {
    ::poll(nullptr, 0, net::kStopCheckMs);
    const std::lock_guard lock(mutex_);
    if (refusal_) return refusal_;
  }
  return std::nullopt;
}

void HostPeer::expect(std::string ticket) {
  const std::lock_guard lock(mutex_);
  ticket_ = std::move(ticket);
  admitted_.reset();
  refusal_.reset();
}

void HostPeer::take_refusal(const std::string& text) {
  const std::lock_guard lock(mutex_);
  refusal_ = text;
}

bool HostPeer::admit(std::string_view greeting, base::UniqueFd& socket) {
  const std::lock_guard lock(mutex_);
  if (!flame::probes::is_greeting_for(ticket_, greeting)) return false;
  ticket_.clear();
  admitted_ = std::move(socket);
  return true;
}

}  // namespace flame::agent::probes
