#include "host/link/redialer.h"

#include <condition_variable>

#include "common/base/version.h"
#include "common/net/plain_socket.h"
#include "proto/control.pb.h"

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedialPause = 1s;
constexpr auto kHelloSlice = 50ms;
constexpr char kAgentIsGone[] = "the board was reset, or its agent has ended";

}  // namespace

Redialer::Redialer(Plan plan) : plan_(std::move(plan)) {
  std::packaged_task<FreshStream(const std::stop_token&)> task(
      std::bind_front(&Redialer::keep_trying, this));
  result_ = task.get_future();
  thread_ = std::jthread(std::move(task));
}

std::optional<FreshStream> Redialer::take() {
  if (result_.wait_for(0s) != std::future_status::ready) return std::nullopt;
  return result_.get();
}

std::string Redialer::last_problem() const {
  const std::lock_guard lock(mutex_);
  return last_problem_;
}

FreshStream Redialer::keep_trying(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<FreshStream> stream;
    try {
      stream.emplace(FreshStream{plan_.redial(plan_.socket_name, stop), nullptr,
                                 wire::PacketSplitter("the agent at " + plan_.board)});
      await_hello(*stream, stop);
      return std::move(*stream);
    } catch (const base::Error& error) {
      if (stream) stream->transport.hang_up();
      if (dynamic_cast<const CannotResume*>(&error)) throw;
      if (plan_.is_direct && dynamic_cast<const ConnectionRefused*>(&error)) {
        throw CannotResume(std::string("it refuses connections, so ") + kAgentIsGone);
      }
      std::unique_lock lock(mutex_);
      last_problem_ = error.what();
      std::condition_variable_any().wait_for(lock, stop, kRedialPause, [] { return false; });
    }
  }
  throw CannotResume("it is no longer wanted");
}

void Redialer::await_hello(FreshStream& stream, const std::stop_token& stop) const try {
  if (plan_.token) {
    stream.channel =
        std::make_unique<net::SecureChannel>(net::SecureChannel::Role::kHost, *plan_.token);
  }
  const net::Deadline deadline = net::deadline_in(plan_.timeout);
  std::optional<wire::Packet> packet;
  while (!(packet = stream.splitter.next())) {
    if (stop.stop_requested() || net::has_passed(deadline)) throw base::Error("it does not answer");
    if (stream.channel) stream.transport.write(stream.channel->take_outgoing());
    const Transport::Reading reading = stream.transport.read(kHelloSlice);
    if (reading.outcome == Transport::Outcome::kClosed) throw base::Error("it hangs up at once");
    if (reading.outcome != Transport::Outcome::kBytes) continue;
    stream.splitter.feed(stream.channel ? stream.channel->receive(reading.bytes)
                                        : std::string(reading.bytes));
  }
  wire::Reply reply;
  reply.ParseFromArray(packet->payload.data(), std::ssize(packet->payload));
  // An agent that listens refuses before its hello only while it has too many hosts.
  if (reply.has_failure() && plan_.token) throw base::Error(reply.failure().text());
  if (reply.hello().version() != base::kProtocolVersion) throw CannotResume(kAgentIsGone);
} catch (const net::ChannelError& error) {
  if (error.cause() != net::ChannelError::Cause::kWrongToken) throw;
  throw CannotResume(std::string("it has another token now, so ") + kAgentIsGone);
}

}  // namespace flame::host::link
