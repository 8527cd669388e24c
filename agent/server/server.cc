#include "agent/server/server.h"

#include <fcntl.h>

#include <boost/asio/signal_set.hpp>
#include <cstdio>

#include "agent/os/system.h"
#include "agent/server/connection_limiter.h"

namespace flame::agent::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::milliseconds kAcceptRetryTime{200};

base::UniqueFd duplicate(int fd) {
  base::UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) throw base::errno_error("cannot take over descriptor " + std::to_string(fd));
  return copy;
}

base::UniqueFd listen_on(const std::string& ip, uint16_t port) {
  const std::optional<net::SocketAddress> address = net::SocketAddress::parse(ip);
  if (!address) {
    throw base::UsageError("--listen takes a numeric address such as 127.0.0.1 or [::1], not '" +
                           ip + "'");
  }
  try {
    return address->with_port(port).listen();
  } catch (const base::Error& error) {
    throw base::Error(error.what() + std::string("; end any agent that is running there, or choose "
                                                 "another address or port with --listen"));
  }
}

base::UniqueFd listen_on(const ListenAddress& where) {
  if (!where.address.empty()) return listen_on(where.address, where.port);
  try {
    return listen_on("::", where.port);
  } catch (const base::Error&) {
    return listen_on("0.0.0.0", where.port);
  }
}

// `stop` returns false to ignore the signal.
void await_signal(asio::signal_set& signals, const std::function<bool(int)>& stop) {
  signals.async_wait([&signals, stop](const error_code&, int number) {
    if (!stop(number)) return await_signal(signals, stop);
    signals.clear();  // A second signal ends the agent at once.
  });
}

// Under nohup, SIGHUP stays ignored.
void on_termination(asio::signal_set& signals, const std::function<bool(int)>& stop) {
  signals.add(SIGINT);
  signals.add(SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signals.add(SIGHUP);
  await_signal(signals, stop);
}

// A plain descriptor, since Asio's acceptor and addresses take room that a static agent lacks.
class Listener {
 public:
  Listener(asio::io_context& io, const ListenAddress& where, ConnectionLimiter& limiter)
      : socket_(io, listen_on(where).release()), retry_(io), limiter_(limiter) {
    await_caller();
  }

  ListenAddress address() {
    const auto own =
        net::SocketAddress::own(socket_.native_handle()).value_or(net::SocketAddress());
    return {own.ip_text(), own.port()};
  }

  void close() { socket_.close(); }

 private:
  // One at a time, so that those already admitted are heard in between.
  void await_caller() {
    socket_.async_wait(asio::posix::descriptor_base::wait_read, [this](const error_code&) {
      if (!socket_.is_open()) return;
      if (accept()) return await_caller();
      retry_.expires_after(kAcceptRetryTime);
      retry_.async_wait([this](const error_code&) { await_caller(); });
    });
  }

  // False where trying again at once would spin.
  bool accept() {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* peer = reinterpret_cast<sockaddr*>(&storage);
    base::UniqueFd socket(::accept4(socket_.native_handle(), peer, &size, SOCK_CLOEXEC));
    if (!socket) {
      if (errno == EMFILE || errno == ENFILE) return limiter_.drop_pending_peer();
      return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
    }
    try {
      limiter_.admit(std::move(socket), net::SocketAddress(*peer));
    } catch (const std::exception& problem) {
      limiter_.log_stranger(problem.what());
    }
    return true;
  }

  asio::posix::stream_descriptor socket_;
  asio::steady_timer retry_;
  ConnectionLimiter& limiter_;
};

}  // namespace

std::string format_address(const ListenAddress& where) {
  const std::string port = std::to_string(where.port);
  const bool is_v6 = where.address.find(':') != std::string::npos;
  return (is_v6 ? "[" + where.address + "]" : where.address) + ":" + port;
}

void serve_tcp(const ListenAddress& where, const std::string& token, Commands commands,
               const std::function<void(const ListenAddress&)>& on_listening) {
  asio::io_context io;
  ConnectionLimiter limiter(io, token, commands);
  Listener listener(io, where, limiter);
  asio::signal_set signals(io);
  on_termination(signals, [&](int) {
    listener.close();
    limiter.wind_down();
    return true;
  });
  on_listening(listener.address());
  io.run();
}

bool serve_stdio(Commands commands) {
  asio::io_context io;
  const auto connection =
      std::make_shared<Connection>(io, duplicate(STDIN_FILENO), duplicate(STDOUT_FILENO), commands);
  // Asio makes these non-blocking, which whoever shares them must not be left with.
  const std::array flags = {::fcntl(STDIN_FILENO, F_GETFL), ::fcntl(STDOUT_FILENO, F_GETFL)};
  asio::signal_set signals(io);
  on_termination(signals, [&](int number) {
    if (number == SIGHUP && connection->is_resumable()) return false;  // Only the login has ended.
    connection->wind_down();
    return true;
  });
  connection->start_trusted();
  while (!connection->is_finished()) io.run_one();
  ::fcntl(STDIN_FILENO, F_SETFL, flags[0]);
  ::fcntl(STDOUT_FILENO, F_SETFL, flags[1]);
  return !connection->failed();
}

bool rejoin_stdio(const std::string& name) {
  if (lend_stdio(name)) return true;
  const std::string refusal = wire::preamble() + failure_packet("no agent waits for this host");
  std::fwrite(refusal.data(), 1, refusal.size(), stdout);
  return false;
}

}  // namespace flame::agent::server
