#include "host/link/network_follower.h"

#include <netdb.h>

#include <algorithm>

#include "common/probes/network_bench.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/probe_settings.h"

namespace flame::host::link {
namespace {

// For all of a name's addresses together. The agent waits longer, to hear why it failed.
constexpr std::chrono::milliseconds kConnectTime{6000};
constexpr size_t kLongestAddress = 64;

std::vector<net::SocketAddress> resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); code != 0) {
    throw base::Error("cannot find '" + host + "': " + ::gai_strerror(code));
  }
  std::vector<net::SocketAddress> addresses;
  for (const addrinfo* entry = found; entry; entry = entry->ai_next) {
    addresses.emplace_back(*entry->ai_addr);
  }
  ::freeaddrinfo(found);
  return addresses;
}

net::PlainSocket greet(const net::SocketAddress& address, const std::string& ticket,
                       net::Deadline deadline, const net::StopCheck& check) {
  net::PlainSocket socket(address.connect(deadline, check), check);
  socket.set_deadline(deadline);
  const std::string greeting = probes::greeting_for(ticket);
  const std::string expected = probes::answer_for(ticket);
  std::string answer(expected.size(), '\0');
  try {
    socket.write(greeting.data(), greeting.size());
    socket.read(answer.data(), answer.size());
  } catch (const base::Error& error) {
    throw base::Error(address.text() + " did not admit this host: " + error.what());
  }
  if (answer != expected)
    throw base::Error("what answers at " + address.text() + " is not the agent");
  return socket;
}

net::PlainSocket greet_any(const std::string& host, uint16_t port, const std::string& ticket,
                           const net::StopCheck& check) {
  const std::vector<net::SocketAddress> addresses = resolve(host);
  std::string problems;
  for (const net::SocketAddress& address : addresses) {
    try {
      return greet(address.with_port(port), ticket,
                   net::deadline_in(kConnectTime / std::ssize(addresses)), check);
    } catch (const base::Error& error) {
      problems += (problems.empty() ? "" : ", and ") + std::string(error.what());
    }
  }
  throw base::Error(problems);
}

// The board chooses only where the user has left it no port to use.
uint16_t choose_port(const wire::NetworkOffer& offer, const PlainRoute& route, uint64_t wanted) {
  if (offer.port() == 0 && route.agent_port != 0) return route.agent_port;
  const bool is_free_choice = wanted == 0 && route.agent_port == 0;
  if (offer.port() == 0 || offer.port() > UINT16_MAX ||
      !(is_free_choice || offer.port() == wanted)) {
    throw base::Error("the agent offered port " + std::to_string(offer.port()) +
                      ", which was not asked for");
  }
  return offer.port();
}

std::string way_out(const wire::NetworkOffer& offer) {
  if (offer.port() == 0) return "; let a second connection through to the agent's port";
  const std::string where =
      offer.addresses().empty() ? "a port" : offer.addresses(0).substr(0, kLongestAddress);
  return "; the board listened on " + where +
         ": name a port that firewalls and forwards let through with --network-port, or start "
         "flameagent on the board and give its HOST:PORT, which needs no second port";
}

net::PlainSocket connect(const wire::NetworkOffer& offer, const PlainRoute& route,
                         const probes::ProbeSettings& settings, const net::StopCheck& check) {
  const uint16_t port = choose_port(offer, route, settings.network_port);
  try {
    return greet_any(route.host, port, offer.ticket(), check);
  } catch (const base::Error& error) {
    throw base::Error(error.what() + way_out(offer));
  }
}

}  // namespace

void NetworkFollower::take(const wire::NetworkOffer& offer) {
  const bool is_wanted =
      start_.probes().empty() || std::ranges::count(start_.probes(), probes::kNetworkProbe) != 0;
  if (!is_wanted || thread_.joinable() || offer.ticket().size() != probes::kTicketBytes) {
    throw base::Error(link_.board() + " offered a network test that was not asked for");
  }
  thread_ = std::jthread([this, offer](const std::stop_token& stop) { follow(offer, stop); });
}

void NetworkFollower::follow(const wire::NetworkOffer& offer, const std::stop_token& stop) {
  const net::StopCheck check = [&stop] {
    if (stop.stop_requested()) throw base::Error("the benchmark is over");
  };
  try {
    const probes::ProbeSettings settings = probes::parse_probe_settings(start_);
    net::PlainSocket socket = connect(offer, link_.find_plain_route(), settings, check);
    probes::follow_orders(socket, std::clamp(settings.time_ms, probes::kDefaultTransferMs,
                                             probes::kLongestTransferMs));
  } catch (const std::exception& error) {
    if (stop.stop_requested()) return;
    wire::Request request;
    request.mutable_network_refusal()->set_text(error.what());
    link_.send_from_any_thread(std::move(request));
  }
}

}  // namespace flame::host::link
