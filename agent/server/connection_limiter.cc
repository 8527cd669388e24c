#include "agent/server/connection_limiter.h"

#include <sys/resource.h>

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::server {
namespace {

constexpr size_t kMaxStrangers = 64;
// Far more than can usefully measure one board at once.
constexpr size_t kMaxHosts = 32;
constexpr size_t kNamedHosts = 4;

// Unauthenticated handshakes get 1/N of a CPU, with a small burst allowance.
constexpr int64_t kHandshakeParts = 10;
constexpr int64_t kMostCreditNs = base::kNsPerSecond;
// Handshakes in progress can overdraw the budget, and a real host must not wait long for that.
constexpr int64_t kMostDebtNs = 300 * base::kNsPerMs;

constexpr size_t kLinesInPeriod = 20;
constexpr uint64_t kLogPeriodNs = 3600 * base::kNsPerSecond;

// Most descriptors are left for authenticated hosts.
size_t most_strangers() {
  rlimit limit{RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 2, kMaxStrangers);
}

}  // namespace

ConnectionLimiter::Meter::Meter(ConnectionLimiter& limiter, int64_t& total_ns)
    : limiter_(limiter), total_ns_(total_ns), start_ns_(os::now_ns(CLOCK_THREAD_CPUTIME_ID)) {
  limiter_.earn_credit();
}

ConnectionLimiter::Meter::~Meter() {
  const auto used_ns = static_cast<int64_t>(os::now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns_);
  total_ns_ += used_ns;
  limiter_.credit_ns_ = std::max(limiter_.credit_ns_ - used_ns, -kMostDebtNs);
}

ConnectionLimiter::ConnectionLimiter(boost::asio::io_context& io, std::string token,
                                     Commands commands)
    : io_(io),
      token_(std::move(token)),
      commands_(commands),
      max_strangers_(most_strangers()),
      next_turn_(io),
      credit_ns_(kMostCreditNs) {}

void ConnectionLimiter::admit(base::UniqueFd socket, const net::SocketAddress& peer) {
  if (std::ranges::count_if(connections(), &Connection::is_stranger) >=
      static_cast<ptrdiff_t>(max_strangers_)) {
    drop_pending_peer();
  }
  const auto connection =
      std::make_shared<Connection>(io_, std::move(socket), base::UniqueFd(), commands_);
  connections_.push_back(connection);
  connection->start_secure(*this, peer);
}

// Drops the address's connection with the least handshake progress, and of those the oldest.
bool ConnectionLimiter::drop_pending_peer() {
  const std::vector<PendingPeer> all = strangers();
  const auto first = std::ranges::min_element(all, [](const PendingPeer& a, const PendingPeer& b) {
    if (a.from_its_address != b.from_its_address) return a.from_its_address > b.from_its_address;
    return a.connection->stage() < b.connection->stage();
  });
  if (first == all.end()) return false;
  first->connection->close("dropped: too many connections have not shown the token");
  return true;
}

void ConnectionLimiter::wind_down() {
  next_turn_.cancel();
  for (const auto& connection : connections()) connection->wind_down();
}

void ConnectionLimiter::give_turns() {
  if (awaits_next_turn_) return;
  earn_credit();
  if (const auto next = next_in_turn(); next && credit_ns_ >= 0) next->take_turn();
  if (!next_in_turn()) return;
  awaits_next_turn_ = true;
  next_turn_.expires_after(std::chrono::nanoseconds(-credit_ns_ * kHandshakeParts));
  next_turn_.async_wait([this](const boost::system::error_code& cancelled) {
    awaits_next_turn_ = false;
    if (!cancelled) give_turns();
  });
}

std::shared_ptr<Connection> ConnectionLimiter::next_in_turn() {
  PendingPeer next{nullptr, SIZE_MAX};
  for (const PendingPeer& stranger : strangers()) {
    if (stranger.connection->stage() == Connection::Stage::kAwaitingTurn &&
        stranger.from_its_address < next.from_its_address) {
      next = stranger;
    }
  }
  return next.connection;
}

void ConnectionLimiter::earn_credit() {
  const uint64_t time_ns = os::now_ns();
  const auto passed_ns = static_cast<int64_t>(time_ns - std::exchange(credited_at_ns_, time_ns));
  credit_ns_ = std::min(credit_ns_ + passed_ns / kHandshakeParts, kMostCreditNs);
}

bool ConnectionLimiter::take_plain(std::string_view greeting, base::UniqueFd& socket) {
  for (const auto& connection : connections()) {
    probes::HostPeer* host = connection->host();
    if (host && host->admit(greeting, socket)) return true;
  }
  return false;
}

std::shared_ptr<Connection> ConnectionLimiter::find_holder_of(std::string_view secret) {
  for (const auto& connection : connections()) {
    if (connection->holds_secret(secret)) return connection;
  }
  return nullptr;
}

std::string ConnectionLimiter::reason_to_refuse_host() {
  size_t hosts = 0;
  std::string names;
  for (const auto& connection : connections()) {
    if (connection->host() && ++hosts <= kNamedHosts) names += connection->peer() + ", ";
  }
  if (hosts < kMaxHosts) return "";
  return "the board is busy with " + names + "and others, " + std::to_string(hosts) +
         " hosts in all; try again when one has left";
}

void ConnectionLimiter::log_stranger(const std::string& line) {
  if (const uint64_t time_ns = os::now_ns(); time_ns >= log_period_ends_ns_) {
    log_period_ends_ns_ = time_ns + kLogPeriodNs;
    logged_lines_ = 0;
  }
  if (logged_lines_ == kLinesInPeriod) return;
  os::log_line(line);
  if (++logged_lines_ == kLinesInPeriod) {
    os::log_line("for up to an hour, no more connections without the token are logged");
  }
}

std::vector<std::shared_ptr<Connection>> ConnectionLimiter::connections() {
  connections_.remove_if([](const auto& weak) { return weak.expired(); });
  std::vector<std::shared_ptr<Connection>> all;
  for (const auto& weak : connections_) {
    if (auto connection = weak.lock()) all.push_back(std::move(connection));
  }
  return all;
}

std::vector<ConnectionLimiter::PendingPeer> ConnectionLimiter::strangers() {
  std::vector<PendingPeer> all;
  for (auto& connection : connections()) {
    if (connection->is_stranger()) all.push_back({std::move(connection)});
  }
  for (PendingPeer& stranger : all) {
    const net::SocketAddress address = stranger.connection->peer_address();
    stranger.from_its_address = std::ranges::count_if(all, [&](const PendingPeer& other) {
      return other.connection->peer_address().has_ip(address.ip());
    });
  }
  return all;
}

}  // namespace flame::agent::server
