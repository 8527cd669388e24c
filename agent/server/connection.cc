#include "agent/server/connection.h"

#include <fcntl.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "agent/support/system.h"
#include "proto/network_test.h"

namespace flame {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::seconds kHandshakeTime{15};
constexpr std::chrono::seconds kWindDownTime{5};
constexpr size_t kMaxHandshakeBytes = 16 << 10;
// Above all that a recording queues: only a host that asks and never reads gets here.
constexpr size_t kMaxUnsentBytes = 8 << 20;

std::string describe_loss(const error_code& error) {
  const bool hung_up = error == asio::error::eof || error == asio::error::broken_pipe ||
                       error == asio::error::connection_reset;
  return hung_up ? "" : "connection lost: " + error.message();
}

}  // namespace

Connection::Connection(asio::io_context& io, UniqueFd input, UniqueFd output, std::string peer)
    : io_(io),
      input_(io, input.release()),
      output_(io, output.release()),
      deadline_(io),
      peer_(std::move(peer)) {}

void Connection::start_trusted() {
  session_ = std::make_unique<Session>(*this, route_of_login());
  read();
}

void Connection::start_secure(std::string_view token, PlainTaker take_plain) {
  route_ = {SocketAddress::own(input_.native_handle()).value_or(route_.own),
            SocketAddress::peer(input_.native_handle())};
  take_plain_ = std::move(take_plain);
  channel_.emplace(SecureChannel::Role::kAgent, token);
  close_after(kHandshakeTime, "dropped: it did not finish the handshake in time");
  read();
}

void Connection::wind_down() {
  if (closed_ || std::exchange(winding_down_, true)) return;
  if (session_) session_->wind_down();
  close_after(kWindDownTime, "");
  close_if_wound_down();
}

void Connection::close(const std::string& problem) {
  if (std::exchange(closed_, true)) return;
  if (!problem.empty()) {
    failed_ = true;
    log_line(peer_ + ": " + problem);
  }
  if (session_) session_->wind_down();
  error_code ignored;
  input_.close(ignored);
  output_.close(ignored);
  deadline_.cancel();
  queued_.clear();
  unsent_bytes_ = 0;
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
                           try {
                             receive({read_buffer_.data(), bytes});
                             if (!closed_) read();
                           } catch (const std::exception& problem) {
                             // The alert is small enough that this first attempt to write it
                             // succeeds.
                             if (channel_) queue(channel_->take_outgoing());
                             close(std::string("refused: ") + problem.what());
                           }
                         });
}

void Connection::receive(std::string_view bytes) {
  if (!channel_) return session_->receive(bytes);
  if (handshake_bytes_ == 0 && (!greeting_.empty() || bytes.starts_with(kGreetingStart[0]))) {
    return receive_greeting(bytes);
  }
  if (!session_ && (handshake_bytes_ += bytes.size()) > kMaxHandshakeBytes) {
    throw Error("its handshake is too long");
  }
  const std::string plaintext = channel_->receive(bytes);
  queue(channel_->take_outgoing());
  if (!channel_->established()) return;
  if (!session_) {
    deadline_.cancel();
    log_line(peer_ + ": connected");
    session_ = std::make_unique<Session>(*this, route_);
  }
  session_->receive(plaintext);
}

// The network probe's plain connection comes to this same port, so that it needs no other.
void Connection::receive_greeting(std::string_view bytes) {
  greeting_ += bytes;
  if (greeting_.size() < kGreetingBytes) return;
  UniqueFd socket(::fcntl(input_.native_handle(), F_DUPFD_CLOEXEC, 0));
  if (!take_plain_(greeting_, socket)) throw Error("it has neither the token nor a test's ticket");
  close("");
}

void Connection::queue(std::string_view bytes) {
  if (closed_ || bytes.empty()) return;
  if ((unsent_bytes_ += bytes.size()) > kMaxUnsentBytes) return close("dropped: it does not read");
  queued_ += bytes;
  if (writing_.empty()) write();
}

void Connection::write() {
  if (writing_.empty()) writing_.swap(queued_);
  const auto rest = asio::buffer(writing_) + written_bytes_;
  output_.async_write_some(
      rest, [this, self = shared_from_this()](const error_code& error, size_t bytes) {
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

void Connection::close_after(std::chrono::seconds time, const std::string& problem) {
  deadline_.expires_after(time);
  deadline_.async_wait([self = shared_from_this(), problem](const error_code& cancelled) {
    if (!cancelled) self->close(problem);
  });
}

void Connection::close_if_wound_down() {
  if (winding_down_ && unsent_bytes_ == 0 && !is_working()) close("");
}

}  // namespace flame
