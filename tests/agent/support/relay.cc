#include "tests/agent/support/relay.h"

#include <poll.h>

#include <array>
#include <list>
#include <vector>

#include "common/base/error.h"
#include "tests/agent/support/fake_host.h"

namespace flame::test {
namespace {

constexpr int kPollMs = 20;

using Ends = std::array<base::UniqueFd, 2>;

// False once either end has closed.
bool carry(const Ends& ends) {
  std::array<char, 1 << 16> buffer;
  for (const size_t from : {0, 1}) {
    const ssize_t count = recv(ends[from].get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0 || send(ends[1 - from].get(), buffer.data(), count, MSG_NOSIGNAL) < 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

Relay::Relay(uint16_t agent_port)
    : thread_([this, agent_port](const std::stop_token& stop) { forward(stop, agent_port); }) {}

std::string Relay::address() const {
  return net::SocketAddress::own(listener_.get()).value_or(net::SocketAddress()).text();
}

void Relay::forward(const std::stop_token& stop, uint16_t agent_port) {
  std::list<Ends> carried;
  std::list<Ends> forgotten;
  while (!stop.stop_requested()) {
    if (State forgets = State::kForgets; state_.compare_exchange_strong(forgets, State::kCarries)) {
      forgotten.splice(forgotten.end(), carried);
    }
    std::vector<pollfd> waits = {{listener_.get(), POLLIN}};
    for (const Ends& ends : carried) {
      for (const base::UniqueFd& end : ends) waits.push_back({end.get(), POLLIN});
    }
    poll(waits.data(), state_ == State::kSilent ? 0 : waits.size(), kPollMs);
    const State state = state_;
    if (state == State::kSilent || state == State::kForgets) continue;
    base::UniqueFd host(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (state == State::kHangsUp) {
      carried.clear();
      continue;
    }
    try {
      if (host) carried.push_back({std::move(host), connect_to_loopback(agent_port)});
    } catch (const base::Error&) {
      continue;  // The agent has gone, so the host is hung up on.
    }
    carried.remove_if([](const Ends& ends) { return !carry(ends); });
  }
}

}  // namespace flame::test
