#include "host/link/transport.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/write.hpp>
#include <optional>
#include <thread>

#include "proto/error.h"
#include "proto/unique_fd.h"

namespace flame {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr auto kDialTimeout = 10s;
// Time for an agent whose host has gone to end the command that it started.
constexpr auto kChildExitTimeout = 5s;

void reap(pid_t child) {
  const auto deadline = std::chrono::steady_clock::now() + kChildExitTimeout;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace

struct Transport::State {
  ~State() {
    error_code ignored;
    socket.close(ignored);
    if (child > 0) reap(child);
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
  pid_t child = 0;
  std::array<char, 1 << 16> buffer;
  bool is_reading = false;
  std::optional<Reading> finished_read;
  bool interrupted = false;
};

Transport::Transport() : state_(new State) {
  state_->await_signal();
}
Transport::Transport(Transport&&) noexcept = default;
Transport::~Transport() = default;

Transport Transport::dial(const BoardAddress& board) {
  Transport transport;
  asio::io_context& io = transport.state_->io;
  error_code error;
  const auto endpoints = tcp::resolver(io).resolve(board.host, std::to_string(board.port),
                                                   tcp::resolver::numeric_service, error);
  if (error) {
    throw Error("cannot find the board '" + board.host + "': " + error.message() +
                "; try its IP address");
  }

  tcp::socket socket(io);
  std::optional<error_code> result;
  asio::async_connect(socket, endpoints, [&](error_code outcome, auto) { result = outcome; });
  const auto deadline = std::chrono::steady_clock::now() + kDialTimeout;
  while (!result && io.run_one_until(deadline) > 0) {
  }
  error = result.value_or(asio::error::timed_out);
  if (error) {
    throw Error("cannot connect to " + board.text() + ": " + error.message() +
                (error == asio::error::connection_refused
                     ? "; start flameagent on the board, and check the port that it prints"
                     : "; check the board's address, its network and any firewall"));
  }
  socket.set_option(tcp::no_delay(true));
  transport.state_->socket = std::move(socket);
  return transport;
}

Transport Transport::spawn(const std::filesystem::path& program,
                           std::vector<std::string> arguments) {
  Transport transport;
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw errno_error("cannot make a socket pair");
  }
  const UniqueFd child_end(ends[1]);
  transport.state_->socket.assign({AF_UNIX, 0}, ends[0]);

  arguments.insert(arguments.begin(), program);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, child_end.get(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int error =
      posix_spawn(&transport.state_->child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw errno_error("cannot start " + program.string(), error);
  return transport;
}

Transport::Reading Transport::read(std::chrono::milliseconds timeout) {
  State& state = *state_;
  if (!std::exchange(state.is_reading, true)) {
    state.socket.async_read_some(asio::buffer(state.buffer), [&state](error_code error, size_t n) {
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

void Transport::write(std::string_view bytes) {
  error_code ignored;
  asio::write(state_->socket, asio::buffer(bytes), ignored);
}

void Transport::post(std::function<void()> task) {
  asio::post(state_->io, std::move(task));
}

void Transport::catch_interrupts(bool on) {
  state_->signals.clear();
  if (!on) return;
  state_->signals.add(SIGINT);
  state_->signals.add(SIGTERM);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) state_->signals.add(SIGHUP);  // Not under nohup.
}

}  // namespace flame
