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
#include "common/base/memory_room.h"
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

// Heartbeats come at least every 1.5 s.
constexpr milliseconds kCutOffSilence{2000};
constexpr milliseconds kMostPatience = std::chrono::hours(24);
// By default, an outage may take 1/N of the available memory.
constexpr uint64_t kOutageMemoryParts = 8;
constexpr uint64_t kLeastOutageBytes = 1 << 20;
constexpr uint64_t kMostOutageBytes = 64 << 20;
// More than the buffers of two kernels and of ssh hold.
constexpr size_t kMostInFlightBytes = 16 << 20;
// No more of a binary is read while this much is unacknowledged.
constexpr size_t kFetchWindowBytes = 1 << 20;
constexpr size_t kTransmitBytes = 64 << 10;
constexpr size_t kLeastSecretBytes = 16;

size_t choose_outage_bytes(uint64_t asked) {
  const uint64_t available = base::memory_room().available_bytes;
  if (asked != 0) return std::min<uint64_t>({asked, available / 2, SIZE_MAX / 4});
  return std::clamp(available / kOutageMemoryParts, kLeastOutageBytes, kMostOutageBytes);
}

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
    : io_(io), input_(io), output_(io), deadline_(io), commands_(commands), logins_(io) {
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

void Connection::start_rejoining(std::shared_ptr<Connection> first, base::UniqueFd tether) {
  first_ = std::move(first);
  tether_ = std::move(tether);
  start_trusted();
  watch_host();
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
  logins_.close(ignored);
  deadline_.cancel();
  replay_.reset();
  drop_stream();
}

// A relay, a NAT or an sshd that dies closes the stream just as a host does. So a host that may
// resume has left only if it said farewell.
void Connection::on_stream_ended(const std::string& problem) {
  if (!is_resumable()) return close(problem);
  os::log_line(peer_ + ": the link is down; waiting for the host to resume");
  drop_stream();
  set_cut_off(true);
}

void Connection::drop_stream() {
  ++streams_dropped_;
  error_code ignored;
  input_.close(ignored);
  output_.close(ignored);
  tether_.reset();
  queued_.clear();
  writing_.clear();
  written_bytes_ = queued_bytes_ = 0;
  count_unsent();
}

void Connection::set_cut_off(bool is_cut_off) {
  is_cut_off_ = is_cut_off;
  count_unsent();
}

bool Connection::holds_secret(std::string_view secret) const {
  const std::string& own = terms_.secret();
  if (!is_resumable() || secret.size() != own.size()) return false;
  int difference = 0;  // The time taken tells nothing.
  for (size_t i = 0; i < own.size(); ++i) difference |= own[i] ^ secret[i];
  return difference == 0;
}

void Connection::on_hello(const wire::HostHello& hello) {
  if (!hello.has_resume() && !first_) {
    if (hello.has_terms()) accept_terms(hello.terms());
    return;
  }
  const std::string& secret = hello.resume().secret();
  const auto holder = limiter_ ? limiter_->find_holder_of(secret) : first_;
  if (!holder || !holder->holds_secret(secret)) {
    throw base::Error("there is no such recording to resume");
  }
  holder->take_over(*this, hello.resume().received_bytes());
}

void Connection::accept_terms(const wire::ResumeTerms& terms) {
  if (std::min(terms.secret().size(), terms.farewell().size()) < kLeastSecretBytes) {
    throw base::Error("the host's secret for resuming is too short");
  }
  terms_ = terms;
  allowance_bytes_ = choose_outage_bytes(terms.memory_bytes());
  announce_resumable(0);
  replay_.emplace(kMostInFlightBytes);
  if (limiter_) return;
  try {
    adopt(logins_, listen_for_logins(terms.socket_name()));
    await_login();
  } catch (const base::Error& error) {
    os::log_line(error.what());  // This login's own stalls can still be ridden out.
  }
}

void Connection::await_login() {
  logins_.async_wait(Descriptor::wait_read, [this, self = shared_from_this()](const error_code&) {
    if (closed_) return;
    if (std::optional<LoginStreams> login = accept_login(logins_.native_handle())) {
      std::make_shared<Connection>(io_, std::move(login->input), std::move(login->output),
                                   commands_)
          ->start_rejoining(self, std::move(login->tether));
    }
    await_login();
  });
}

// The host sends nothing more until it has the answer, and `later` has nothing left to write.
void Connection::take_over(Connection& later, uint64_t received_bytes) {
  if (!replay_ || !replay_->rewind_to(received_bytes)) {
    throw base::Error("what the host has missed is no longer held");
  }
  drop_stream();
  set_cut_off(true);
  input_ = std::move(later.input_);
  output_ = std::move(later.output_);
  tether_ = std::move(later.tether_);
  channel_ = std::move(later.channel_);
  peer_ = later.peer_;
  route_ = later.route_;
  later.close("");
  if (limiter_) os::log_line(peer_ + ": resumed");
  announce_resumable(session_->restart_input());
  timeout_ = {};
  watch_host();
  transmit_from_replay();
  read();
}

void Connection::announce_resumable(uint64_t requests) {
  wire::Reply reply;
  reply.mutable_resumable()->set_requests(requests);
  if (limiter_) reply.mutable_resumable()->set_agent_address(route_.own.text());
  transmit(wire::control_packet(reply.SerializeAsString()));
}

void Connection::acknowledge(uint64_t received_bytes) {
  if (!replay_) return;
  replay_->acknowledge(received_bytes);
  ask_for_more();
}

void Connection::ask_for_more() {
  if (unsent_bytes_ != 0 || (replay_ && replay_->in_flight_bytes() > kFetchWindowBytes)) return;
  if (session_) session_->on_drained();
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
  if (!replay_) return transmit(bytes);
  replay_->add(bytes);
  if (replay_->unsent_bytes() > allowance_bytes_ + kMaxUnsentBytes) {
    return close("dropped: it stopped reading");
  }
  transmit_from_replay();
}

void Connection::transmit(std::string_view bytes) {
  if (!channel_) return queue(bytes);
  channel_->send(bytes);
  queue(channel_->take_outgoing());
}

// In pieces, so that what an outage piled up is never held twice.
void Connection::transmit_from_replay() {
  if (replay_ && replay_->unsent_bytes() != 0 && input_.is_open() &&
      queued_bytes_ < kTransmitBytes) {
    transmit(replay_->take(kTransmitBytes));
  }
  count_unsent();
}

// After an outage, what piled up stays excused until it has been sent.
void Connection::count_unsent() {
  const size_t unsent = queued_bytes_ + (replay_ ? replay_->unsent_bytes() : 0);
  excused_bytes_ = replay_ && is_cut_off_
                       ? allowance_bytes_ - std::min(allowance_bytes_, replay_->in_flight_bytes())
                       : std::min(excused_bytes_, unsent);
  unsent_bytes_ = unsent;
  backlog_bytes_ = unsent - std::min(unsent, excused_bytes_);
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
                         [this, self = shared_from_this(), stream = streams_dropped_](
                             const error_code& error, size_t bytes) {
                           if (stream != streams_dropped_) return;
                           if (error) return on_stream_ended(describe_loss(error));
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
  if (replay_ && bytes.find(terms_.farewell()) != bytes.npos) return close("");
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
    if (!channel_)
      channel_ =
          std::make_unique<net::SecureChannel>(net::SecureChannel::Role::kAgent, limiter_->token());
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
  const milliseconds timeout =
      replay_ ? std::min(milliseconds(terms_.patience_ms()), kMostPatience) : session_->timeout();
  const milliseconds idle_timeout = std::max(timeout, session_->timeout() * kIdleTimeoutFactor);
  if (std::exchange(timeout_, timeout) != timeout && limiter_) {
    net::set_tcp_timeout(input_.native_handle(), std::max(kTcpTimeout, idle_timeout));
  }
  const milliseconds time = is_working() ? timeout : idle_timeout;
  if (!replay_) return set_deadline(time, [this, time] { on_silence(time); });
  set_cut_off(false);
  set_deadline(std::min(time, kCutOffSilence), [this, time] {
    set_cut_off(true);
    set_deadline(time - kCutOffSilence, [this, time] { on_silence(time); });
  });
}

void Connection::on_silence(milliseconds time) {
  // The agent itself may have been descheduled.
  pollfd unread{input_.native_handle(), POLLIN};
  if (::poll(&unread, 1, 0) == 1) return watch_host();
  dismiss("the host sent nothing for " + std::to_string(time.count() / 1000) +
          " s, so its work was ended; if it was only suspended, raise " +
          (replay_ ? "--reconnect-for" : "--link-timeout"));
}

void Connection::queue(std::string_view bytes) {
  if (!input_.is_open() || bytes.empty()) return;
  if ((queued_bytes_ += bytes.size()) > kMaxUnsentBytes)
    return close("dropped: it stopped reading");
  queued_ += bytes;
  count_unsent();
  if (writing_.empty()) write();
}

void Connection::write() {
  if (writing_.empty()) writing_.swap(queued_);
  const auto rest = asio::buffer(writing_) + written_bytes_;
  Descriptor& output = output_.is_open() ? output_ : input_;
  output.async_write_some(rest, [this, self = shared_from_this(), stream = streams_dropped_](
                                    const error_code& error, size_t bytes) {
    if (stream != streams_dropped_) return;
    // The reader fails too, but may first find a farewell.
    if (error && is_resumable()) return;
    if (error) return close(describe_loss(error));
    queued_bytes_ -= bytes;
    if ((written_bytes_ += bytes) == writing_.size()) {
      writing_.clear();
      written_bytes_ = 0;
    }
    if (queued_bytes_ != 0) write();
    transmit_from_replay();
    ask_for_more();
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
  if (!winding_down_ || is_working()) return;
  if (!input_.is_open()) return close("");
  if (replay_ && !std::exchange(has_said_leaving_, true)) {
    wire::Reply reply;
    reply.mutable_leaving();
    send(wire::control_packet(reply.SerializeAsString()));
  }
  if (unsent_bytes_ != 0) return;
  // A heartbeat that meets a closed socket resets it, and the kernel drops what it still holds.
  // The host's own close then ends the connection, or else the deadline does.
  const int socket = input_.native_handle();
  int held_bytes = 0;
  const bool lingers = limiter_ && session_ && ::ioctl(socket, TIOCOUTQ, &held_bytes) == 0 &&
                       held_bytes != 0 && ::shutdown(socket, SHUT_WR) == 0;
  if (!lingers) close("");
}

}  // namespace flame::agent::server
