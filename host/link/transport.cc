#include "host/link/transport.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <optional>

#include "common/base/error.h"
#include "common/net/plain_socket.h"
#include "host/link/child_process.h"

namespace flame::host::link {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr auto kDialSlice = 20ms;

// What TCP reports when it gives up: its own timeout, or the last word from the network.
bool is_silence(int code) {
  return code == ETIMEDOUT || code == EHOSTUNREACH || code == ENETUNREACH;
}

}  // namespace

struct Transport::State {
  ~State() {
    error_code ignored;
    socket.close(ignored);
    child.reset();
    if (errors.is_open()) relay_errors();
  }

  // As much as a pipe holds. False at its end.
  bool relay_errors() {
    std::array<char, 1 << 16> text;
    error_code error;
    const size_t size = errors.read_some(asio::buffer(text), error);
    on_errors({text.data(), size});
    return !error || error == asio::error::would_block;
  }

  void await_errors() {
    errors.async_wait(asio::posix::descriptor_base::wait_read, [this](const error_code& error) {
      if (!error && relay_errors()) await_errors();
    });
  }

  void await_signal() {
    signals.async_wait([this](const error_code& error, int) {
      if (error) return;
      interrupted = true;
      await_signal();
    });
  }

  asio::io_context io{1};
  asio::generic::stream_protocol::socket socket{io};
  asio::signal_set signals{io};
  std::unique_ptr<ChildProcess> child;
  asio::posix::stream_descriptor errors{io};
  std::function<void(std::string_view)> on_errors;
  std::array<char, 1 << 16> buffer;
  unsigned switches = 0;
  bool is_reading = false;
  std::optional<Reading> finished_read;
  bool catches_interrupts = false;
  bool interrupted = false;
  std::atomic<int> timeout_ms = -1;
  std::atomic<bool> has_ended = false;
  std::atomic<bool> timed_out = false;
  PlainRouteFinder find_plain_route = [] { return PlainRoute{"127.0.0.1"}; };
};

Transport::Transport() : state_(new State) {
  state_->await_signal();
}
Transport::Transport(Transport&&) noexcept = default;
Transport::~Transport() = default;

Transport Transport::dial(const BoardAddress& board, std::chrono::milliseconds timeout,
                          const std::stop_token& stop) {
  Transport transport;
  asio::io_context& io = transport.state_->io;
  error_code error;
  const auto endpoints = tcp::resolver(io).resolve(board.host, std::to_string(board.port),
                                                   tcp::resolver::numeric_service, error);
  if (error) {
    throw base::Error("cannot find the board '" + board.host + "': " + error.message() +
                      "; try its IP address");
  }

  tcp::socket socket(io);
  std::optional<error_code> result;
  asio::async_connect(socket, endpoints, [&](error_code outcome, const tcp::endpoint& reached) {
    result = outcome;
    transport.set_plain_route([reached] {
      return PlainRoute{reached.address().to_string(), reached.port()};
    });
  });
  const net::Deadline deadline = net::deadline_in(timeout);
  while (!result && !net::has_passed(deadline) && !stop.stop_requested()) {
    io.run_one_for(kDialSlice);
  }
  error = result.value_or(asio::error::timed_out);
  if (error) {
    const std::string problem = "cannot connect to " + board.text() + ": " + error.message();
    if (error == asio::error::connection_refused) {
      throw ConnectionRefused(problem +
                              "; start flameagent on the board, and check the port that it prints");
    }
    throw base::Error(problem + "; check the board's address, its network and any firewall");
  }
  socket.set_option(tcp::no_delay(true));
  transport.state_->socket = std::move(socket);
  return transport;
}

Transport Transport::to_child(std::unique_ptr<ChildProcess> child,
                              std::function<void(std::string_view)> on_errors) {
  Transport transport;
  State& state = *transport.state_;
  state.socket.assign({AF_UNIX, 0}, child->take_socket().release());
  if (base::UniqueFd errors = child->copy_errors()) {
    state.on_errors = std::move(on_errors);
    state.errors.assign(errors.release());
    state.errors.non_blocking(true);
    state.await_errors();
  }
  state.child = std::move(child);
  return transport;
}

Transport::Reading Transport::read(std::chrono::milliseconds timeout) {
  State& state = *state_;
  if (!std::exchange(state.is_reading, true)) {
    state.socket.async_read_some(asio::buffer(state.buffer), [&state, stream = state.switches](
                                                                 error_code error, size_t n) {
      if (stream != state.switches) return;
      if (error) state.has_ended = true;
      if (is_silence(error.value())) state.timed_out = true;
      state.finished_read = {error ? Outcome::kClosed : Outcome::kBytes, {state.buffer.data(), n}};
    });
  }
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!state.finished_read && !state.interrupted) {
    // The poll is for a host that was suspended past the deadline with bytes waiting.
    if (state.io.run_one_until(deadline) == 0 && state.io.poll_one() == 0) {
      return {Outcome::kTimedOut};
    }
  }
  if (std::exchange(state.interrupted, false)) return {Outcome::kInterrupted};
  state.is_reading = false;
  return *std::exchange(state.finished_read, std::nullopt);
}

void Transport::relay_errors() {
  state_->relay_errors();
}

void Transport::put_back(std::string_view rest) {
  if (rest.empty()) return;
  state_->is_reading = true;
  state_->finished_read = {Outcome::kBytes, rest};
}

// Not through Asio, whose socket belongs to the thread that reads.
void Transport::write(std::string_view bytes) {
  pollfd room{state_->socket.native_handle(), POLLOUT};
  while (!bytes.empty()) {
    const ssize_t sent = send(room.fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN) {
      if (is_silence(errno)) state_->timed_out = true;
      return;
    } else if (poll(&room, 1, state_->timeout_ms) == 0) {
      state_->timed_out = true;
      return hang_up();
    }
  }
}

void Transport::set_timeout(std::chrono::milliseconds time) {
  state_->timeout_ms = static_cast<int>(time.count());
  net::set_tcp_timeout(state_->socket.native_handle(), time);
}

bool Transport::timed_out() const {
  return state_->timed_out;
}

void Transport::forget_stream() {
  state_->is_reading = true;
}

void Transport::switch_to(Transport other) {
  State& state = *state_;
  State& fresh = *other.state_;
  hang_up();
  error_code ignored;
  state.socket.close(ignored);
  state.errors.close(ignored);
  const auto protocol = fresh.child ? asio::generic::stream_protocol(AF_UNIX, 0)
                                    : asio::generic::stream_protocol(tcp::v6());
  state.socket.assign(protocol, fresh.socket.release());
  state.child = std::move(fresh.child);
  if (fresh.errors.is_open()) {
    state.errors.assign(fresh.errors.release());
    state.errors.non_blocking(true);
    state.await_errors();
  }
  ++state.switches;
  state.is_reading = false;
  state.finished_read.reset();
  state.has_ended = state.timed_out = false;
  set_timeout(std::chrono::milliseconds(state.timeout_ms));
}

int Transport::descriptor() const {
  return state_->socket.native_handle();
}

std::string Transport::peer_address() const {
  const std::optional<net::SocketAddress> peer = net::SocketAddress::peer(descriptor());
  return peer ? peer->text() : "";
}

void Transport::hang_up(std::chrono::milliseconds grace) {
  if (state_->child && grace.count() != 0) {
    pollfd end{descriptor(), POLLRDHUP};
    shutdown(end.fd, SHUT_WR);
    poll(&end, 1, static_cast<int>(grace.count()));
  }
  shutdown(state_->socket.native_handle(), SHUT_RDWR);
  // Not one that has closed its end, and may still have a last word; nor twice, which would cut
  // an agent's tidying short.
  if (state_->child && !state_->has_ended.exchange(true)) state_->child->terminate();
}

void Transport::post(std::function<void()> task) {
  asio::post(state_->io, std::move(task));
}

void Transport::set_plain_route(PlainRouteFinder finder) {
  state_->find_plain_route = std::move(finder);
}

PlainRoute Transport::find_plain_route() const {
  return state_->find_plain_route();
}

void Transport::release_interrupts() noexcept {
  boost::system::error_code ignored;
  state_->signals.clear(ignored);
  state_->catches_interrupts = false;
}

bool Transport::catches_interrupts() const {
  return state_->catches_interrupts;
}

void Transport::catch_interrupts() {
  state_->catches_interrupts = true;
  state_->signals.add(SIGINT);
  state_->signals.add(SIGTERM);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) state_->signals.add(SIGHUP);  // Not under nohup.
}

}  // namespace flame::host::link
