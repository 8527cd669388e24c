#include "agent/server/server.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/signal_set.hpp>
#include <list>

#include "agent/server/connection.h"
#include "agent/support/system.h"

namespace flame {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// The oldest makes way for a newcomer, so that idle strangers cannot lock the owner out.
constexpr size_t kMaxStrangers = 16;
constexpr std::chrono::milliseconds kAcceptRetryTime{200};

UniqueFd duplicate(int fd) {
  UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) throw errno_error("cannot take over descriptor " + std::to_string(fd));
  return copy;
}

// A host that vanishes is given up after 30 seconds, and its recording and command with it.
void tune_socket(int fd) {
  const auto set = [fd](int level, int option, int value) {
    ::setsockopt(fd, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Or the kernel would queue megabytes for a slow link, out of sight of the shedding.
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 32 << 10);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 30'000);
}

ListenAddress plain_address(const tcp::endpoint& endpoint) {
  asio::ip::address address = endpoint.address();
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
  }
  return {address.to_string(), endpoint.port()};
}

// Under nohup, SIGHUP stays ignored.
void on_termination(asio::signal_set& signals, std::function<void()> handler) {
  signals.add(SIGINT);
  signals.add(SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signals.add(SIGHUP);
  signals.async_wait([&signals, stop = std::move(handler)](const error_code&, int) {
    signals.clear();  // A second signal ends the agent at once.
    stop();
  });
}

class Listener {
 public:
  Listener(asio::io_context& io, const ListenAddress& where, std::string token)
      : io_(io), acceptor_(io), retry_(io), token_(std::move(token)) {
    error_code error;
    if (where.address.empty()) {
      error = listen({tcp::v6(), where.port});
      if (error && error != asio::error::address_in_use) error = listen({tcp::v4(), where.port});
    } else {
      const asio::ip::address address = asio::ip::make_address(where.address, error);
      if (error) {
        throw UsageError("--listen takes a numeric address such as 127.0.0.1 or [::1], not '" +
                         where.address + "'");
      }
      error = listen({address, where.port});
    }
    if (error) {
      throw Error("cannot listen on " + format_address(where) + ": " + error.message() +
                  (error == asio::error::address_in_use ? "; another agent may be running" : "") +
                  "; choose another address or port with --listen");
    }
    accept();
  }

  ListenAddress address() const { return plain_address(acceptor_.local_endpoint()); }

  void wind_down() {
    acceptor_.close();
    for (const auto& weak : connections_) {
      if (const auto connection = weak.lock()) connection->wind_down();
    }
  }

 private:
  error_code listen(const tcp::endpoint& endpoint) {
    error_code error;
    acceptor_.close(error);
    if (acceptor_.open(endpoint.protocol(), error)) return error;
    acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false), error);
    if (acceptor_.bind(endpoint, error)) return error;
    return acceptor_.listen(tcp::acceptor::max_listen_connections, error);
  }

  void accept() {
    acceptor_.async_accept(peer_, [this](const error_code& error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {  // Out of descriptors, most likely; trying again at once would spin.
        retry_.expires_after(kAcceptRetryTime);
        return retry_.async_wait([this](const error_code&) { accept(); });
      }
      try {
        admit(UniqueFd(socket.release()));
      } catch (const std::exception& problem) {
        log_line(problem.what());
      }
      accept();
    });
  }

  void admit(UniqueFd socket) {
    make_room_for_stranger();
    tune_socket(socket.get());
    UniqueFd output = duplicate(socket.get());
    const auto connection = std::make_shared<Connection>(io_, std::move(socket), std::move(output),
                                                         format_address(plain_address(peer_)));
    connections_.push_front(connection);
    connection->start_secure(token_, [this](std::string_view greeting, UniqueFd& plain) {
      return take_plain(greeting, plain);
    });
  }

  bool take_plain(std::string_view greeting, UniqueFd& socket) {
    for (const auto& weak : connections_) {
      const auto connection = weak.lock();
      HostPeer* host = connection ? connection->host() : nullptr;
      if (host && host->admit(greeting, socket)) return true;
    }
    return false;
  }

  void make_room_for_stranger() {
    connections_.remove_if([](const auto& weak) { return weak.expired(); });
    size_t strangers = 0;
    for (const auto& weak : connections_) {
      const auto connection = weak.lock();
      if (connection && connection->is_stranger() && ++strangers >= kMaxStrangers) {
        connection->close("dropped: too many connections have not shown the token");
      }
    }
  }

  asio::io_context& io_;
  tcp::acceptor acceptor_;
  tcp::endpoint peer_;
  asio::steady_timer retry_;
  std::string token_;
  std::list<std::weak_ptr<Connection>> connections_;  // Newest first.
};

}  // namespace

std::string format_address(const ListenAddress& where) {
  const std::string port = std::to_string(where.port);
  if (where.address.empty()) return "port " + port;
  const bool is_v6 = where.address.find(':') != std::string::npos;
  return (is_v6 ? "[" + where.address + "]" : where.address) + ":" + port;
}

void serve_tcp(const ListenAddress& where, const std::string& token,
               const std::function<void(const ListenAddress&)>& on_listening) {
  asio::io_context io;
  Listener listener(io, where, token);
  asio::signal_set signals(io);
  on_termination(signals, [&] { listener.wind_down(); });
  on_listening(listener.address());
  io.run();
}

bool serve_stdio() {
  asio::io_context io;
  const auto connection = std::make_shared<Connection>(io, duplicate(STDIN_FILENO),
                                                       duplicate(STDOUT_FILENO), "standard input");
  // Asio makes these non-blocking, which whoever shares them must not be left with.
  const std::array flags = {::fcntl(STDIN_FILENO, F_GETFL), ::fcntl(STDOUT_FILENO, F_GETFL)};
  asio::signal_set signals(io);
  on_termination(signals, [&] { connection->wind_down(); });
  connection->start_trusted();
  while (!connection->is_finished()) io.run_one();
  ::fcntl(STDIN_FILENO, F_SETFL, flags[0]);
  ::fcntl(STDOUT_FILENO, F_SETFL, flags[1]);
  return !connection->failed();
}

}  // namespace flame
