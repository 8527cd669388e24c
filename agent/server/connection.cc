#include "agent/server/connection.h"

#include <fcntl.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "agent/os/system.h"
#include "agent/server/connection_limiter.h"
#include "common/base/version.h"
#include "common/probes/network_bench.h"

namespace flame::agent::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using std::chrono::milliseconds;

constexpr std::chrono::seconds kHandshakeTime{15};
constexpr std::chrono::seconds kWindDownTime{5};
// The least time for which a host may leave the link full, or its kernel be silent.
constexpr milliseconds kTcpTimeout{30'000};
// With no work under way, a host that may only be suspended costs the board nothing.
constexpr int kIdleTimeoutFactor = 4;
constexpr size_t kMaxHandshakeBytes = 16 << 10;
// More than a recording ever queues: only a host that sends requests and never reads gets here.
constexpr size_t kMaxUnsentBytes = 8 << 20;

std::string describe_loss(const error_code& error) {
  const bool hung_up = error == asio::error::eof || error == asio::error::broken_pipe ||
                       error == asio::error::connection_reset;
  return hung_up ? "" : "connection lost: " + error.message();
}

// A TLS handshake record: its type, a version, and then its length in two bytes.
bool holds_handshake_record(std::string_view bytes) {
  constexpr std::string_view kStart = "\x16\x03";
  constexpr size_t kHeaderBytes = 5;
  if (!kStart.starts_with(bytes.substr(0, kStart.size()))) {
    throw base::Error("the peer does not speak flamehost's protocol");
  }
  const auto byte = [&](size_t index) -> size_t { return static_cast<uint8_t>(bytes[index]); };
  return bytes.size() >= kHeaderBytes && bytes.size() - kHeaderBytes >= (byte(3) << 8 | byte(4));
}

void tune_socket(int socket) {
  net::set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Otherwise the kernel queues megabytes for a slow link, unseen by the code that drops samples.
  net::set_socket_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 32 << 10);
  net::set_tcp_timeout(socket, kTcpTimeout);
}

void adopt(asio::posix::stream_descriptor& descriptor, base::UniqueFd fd) {
  if (fd) descriptor.assign(fd.get());
  fd.release();
}

}  // namespace

Connection::Connection(asio::io_context& io, base::UniqueFd input, base::UniqueFd output,
                       Commands commands)
    : io_(io), input_(io), output_(io), deadline_(io), commands_(commands) {
  adopt(input_, std::move(input));
  adopt(output_, std::move(output));
}

Connection::~Connection() {
  if (!session_) return;
  session_.reset();
  ::malloc_trim(0);
}

void Connection::start_trusted() {
  session_ = std::make_unique<Session>(*this, probes::route_of_login(), commands_);
  read();
}

void Connection::start_secure(ConnectionLimiter& limiter, const net::SocketAddress& peer) {
  limiter_ = &limiter;
  peer_ = peer.text();
  route_ = {net::SocketAddress::own(input_.native_handle()).value_or(route_.own), peer};
  tune_socket(input_.native_handle());
  set_deadline(kHandshakeTime,
               [this] { close("dropped: it did not finish the handshake in time"); });
  read();
}

void Connection::take_turn() {
  stage_ = Stage::kAnswered;
  attempt(&Connection::do_handshake, std::exchange(opening_, {}));
}

void Connection::wind_down() {
  if (closed_ || std::exchange(winding_down_, true)) return;
  if (session_) session_->wind_down();
  set_deadline(kWindDownTime, [this] { close(""); });
  close_if_wound_down();
}

void Connection::close(const std::string& problem) {
  if (std::exchange(closed_, true)) return;
  if (!problem.empty()) log(problem);
  if (session_) session_->wind_down();
  error_code ignored;
  input_.close(ignored);
  output_.close(ignored);
  deadline_.cancel();
  queued_.clear();
  unsent_bytes_ = 0;
}

void Connection::dismiss(const std::string& problem) {
  log(problem);
  send(failure_packet(std::string("flameagent ") + base::kProtocolVersion + " says: " + problem));
  wind_down();
}

void Connection::log(const std::string& problem) {
  failed_ = true;
  const std::string line = peer_ + ": " + problem;
  session_ ? os::log_line(line) : limiter_->log_stranger(line);
}

void Connection::send(std::string_view bytes) {
  if (closed_) return;
  if (!channel_) return queue(bytes);
  channel_->send(bytes);
  queue(channel_->take_outgoing());
}

void Connection::post(std::function<void()> task) {
  asio::post(io_, [self = shared_from_this(), work = std::move(task)] {
    work();
    self->close_if_wound_down();
  });
}

std::shared_ptr<void> Connection::keep_alive() {
  auto holds = std::pair(shared_from_this(), asio::make_work_guard(io_));
  return std::make_shared<decltype(holds)>(std::move(holds));
}

void Connection::read() {
  input_.async_read_some(asio::buffer(read_buffer_),
                         [this, self = shared_from_this()](const error_code& error, size_t bytes) {
                           if (error || closed_) return close(describe_loss(error));
                           attempt(&Connection::receive, {read_buffer_.data(), bytes});
                           if (!closed_) read();
                         });
}

void Connection::attempt(void (Connection::*step)(std::string_view), std::string_view bytes) {
  try {
    (this->*step)(bytes);
  } catch (const std::exception& problem) {
    // The alert is small enough that this first attempt to write it succeeds.
    if (channel_) queue(channel_->take_outgoing());
    close(std::string("refused: ") + problem.what());
  }
}

void Connection::receive(std::string_view bytes) {
  if (winding_down_) return;
  if (session_) return converse(decrypt(bytes));
  if ((handshake_bytes_ += bytes.size()) > kMaxHandshakeBytes) {
    throw base::Error("its handshake is too long");
  }
  stage_ == Stage::kAnswered ? do_handshake(bytes) : receive_opening(bytes);
}

// Until this record is complete, a peer costs neither the memory nor the CPU time of TLS.
void Connection::receive_opening(std::string_view bytes) {
  opening_ += bytes;
  if (opening_.starts_with(flame::probes::kGreetingStart[0])) return receive_greeting();
  if (stage_ != Stage::kSilent || !holds_handshake_record(opening_)) return;
  stage_ = Stage::kAwaitingTurn;
  limiter_->give_turns();
}

// The network probe's plain connection comes to this same port, so that it needs no other.
void Connection::receive_greeting() {
  if (opening_.size() < flame::probes::kGreetingBytes) return;
  base::UniqueFd socket(::fcntl(input_.native_handle(), F_DUPFD_CLOEXEC, 0));
  if (!limiter_->take_plain(opening_, socket)) {
    throw base::Error("it has neither the token nor a test's ticket");
  }
  close("");
}

void Connection::do_handshake(std::string_view bytes) {
  std::string plaintext;
  {
    const ConnectionLimiter::Meter meter(*limiter_, handshake_cpu_ns_);
    if (!channel_) channel_.emplace(net::SecureChannel::Role::kAgent, limiter_->token());
    plaintext = decrypt(bytes);
  }
  if (!channel_ || !channel_->established()) return;
  limiter_->refund(handshake_cpu_ns_);
  if (const std::string crowd = limiter_->reason_to_refuse_host(); !crowd.empty()) {
    send(wire::preamble());
    return dismiss(crowd);
  }
  deadline_.expires_at(net::Deadline::max());
  os::log_line(peer_ + ": connected");
  session_ = std::make_unique<Session>(*this, route_, commands_);
  converse(plaintext);
}

std::string Connection::decrypt(std::string_view bytes) {
  if (!channel_) return std::string(bytes);
  std::string plaintext = channel_->receive(bytes);
  queue(channel_->take_outgoing());
  return plaintext;
}

void Connection::converse(std::string_view plaintext) {
  try {
    session_->receive(plaintext);
  } catch (const base::Error& problem) {
    return dismiss(problem.what());
  }
  watch_host();
}

void Connection::watch_host() {
  if (closed_) return;
  const milliseconds timeout = session_->timeout();
  const milliseconds idle_timeout = timeout * kIdleTimeoutFactor;
  if (std::exchange(timeout_, timeout) != timeout && limiter_) {
    net::set_tcp_timeout(input_.native_handle(), std::max(kTcpTimeout, idle_timeout));
  }
  const milliseconds time = is_working() ? timeout : idle_timeout;
  set_deadline(time, [this, time] { on_silence(time); });
}

void Connection::on_silence(milliseconds time) {
  // The agent itself may have been descheduled.
  pollfd unread{input_.native_handle(), POLLIN};
  if (::poll(&unread, 1, 0) == 1) return watch_host();
  dismiss("the host sent nothing for " + std::to_string(time.count() / 1000) +
          " s, so its work was ended; if it was only suspended, raise --link-timeout");
}

void Connection::queue(std::string_view bytes) {
  if (closed_ || bytes.empty()) return;
  if ((unsent_bytes_ += bytes.size()) > kMaxUnsentBytes)
    return close("dropped: it stopped reading");
  queued_ += bytes;
  if (writing_.empty()) write();
}

void Connection::write() {
  if (writing_.empty()) writing_.swap(queued_);
  const auto rest = asio::buffer(writing_) + written_bytes_;
  Descriptor& output = output_.is_open() ? output_ : input_;
  output.async_write_some(rest,
                          [this, self = shared_from_this()](const error_code& error, size_t bytes) {
                            if (error || closed_) return close(describe_loss(error));
                            unsent_bytes_ -= bytes;
                            if ((written_bytes_ += bytes) == writing_.size()) {
                              writing_.clear();
                              written_bytes_ = 0;
                            }
                            if (unsent_bytes_ != 0) return write();
                            if (session_) session_->on_drained();
                            close_if_wound_down();
                          });
}

void Connection::set_deadline(milliseconds time, std::function<void()> action) {
  deadline_.expires_after(time);
  deadline_.async_wait(
      [this, self = shared_from_this(), act = std::move(action)](const error_code& cancelled) {
        // A deadline that was moved after it had passed is not cancelled.
        if (!cancelled && !closed_ && deadline_.expiry() <= net::Deadline::clock::now()) act();
      });
}

void Connection::close_if_wound_down() {
  if (!winding_down_ || unsent_bytes_ != 0 || is_working()) return;
  // A heartbeat that meets a closed socket resets it, and the kernel drops what it still holds.
  // The host's own close then ends the connection, or else the deadline does.
  const int socket = input_.native_handle();
  int held_bytes = 0;
  const bool lingers = limiter_ && session_ && ::ioctl(socket, TIOCOUTQ, &held_bytes) == 0 &&
                       held_bytes != 0 && ::shutdown(socket, SHUT_WR) == 0;
  if (!lingers) close("");
}

}  // namespace flame::agent::server
