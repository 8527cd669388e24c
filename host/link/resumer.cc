#include "host/link/resumer.h"

#include <algorithm>

#include "common/base/version.h"
#include "common/net/token.h"
#include "host/support/units.h"

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds kOutageSlice = 100ms;
// An agent with nothing to say answers a heartbeat every 1.5 s.
constexpr milliseconds kLeastDownSilence = 2s;
constexpr milliseconds kPauseAfterHangUp = 1s;

std::string time_text(milliseconds time) {
  return support::span_text(std::chrono::duration<double>(time).count());
}

class InterruptCatcher {
 public:
  explicit InterruptCatcher(Transport& transport) : transport_(transport) {
    transport_.catch_interrupts();
  }
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher() { transport_.release_interrupts(); }

 private:
  Transport& transport_;
};

}  // namespace

Resumer::Resumer(HeartbeatChannel& channel, ResumeSettings settings, Redialer::Plan plan)
    : channel_(channel),
      settings_(std::move(settings)),
      plan_(std::move(plan)),
      down_after_(std::max(kLeastDownSilence, milliseconds(plan_.timeout) * 3 / 8)) {
  terms_.set_secret(net::random_token());
  terms_.set_farewell(net::random_token());
  terms_.set_socket_name(plan_.socket_name = net::random_token());
  terms_.set_patience_ms(milliseconds(longest_silence()).count());
  terms_.set_memory_bytes(settings_.memory_bytes);
  channel_.set_farewell(terms_.farewell());
}

void Resumer::send(const wire::Request& request) {
  wants_to_stop_ |= request.has_stop();
  requests_.push_back(wire::control_packet(request.SerializeAsString()));
  if (!awaits_answer_) channel_.write(requests_.back());
}

bool Resumer::read_more(wire::PacketSplitter& splitter) {
  // Also while binaries are fetched, Ctrl-C is to end only the wait, so that the page is drawn.
  std::optional<InterruptCatcher> catcher;
  while (true) {
    if (is_down_ && !channel_.transport().catches_interrupts())
      catcher.emplace(channel_.transport());
    const Transport::Reading reading = channel_.transport().read(kOutageSlice);
    switch (reading.outcome) {
      case Transport::Outcome::kBytes:
        splitter.feed(channel_.decrypt(reading.bytes));
        if (!awaits_answer_) come_up();
        return true;
      case Transport::Outcome::kInterrupted:
        if (is_down_) abandon();
        return false;
      case Transport::Outcome::kClosed:
        on_closed();
        break;
      case Transport::Outcome::kTimedOut:
        silence_ += kOutageSlice;
        if (silence_ >= patience()) give_up();
        if (silence_ >= down_after_) go_down("it has sent nothing for " + time_text(down_after_));
        break;
    }
    if (is_down_) pursue(splitter);
  }
}

bool Resumer::take(const wire::Packet& packet, const wire::Reply& reply) {
  if (reply.has_resumable() && (awaits_answer_ || received_bytes_ == 0)) {
    on_resumable(reply.resumable());
    return true;
  }
  if (awaits_answer_) {
    throw LinkLost(plan_.board +
                   " is back, but no longer has this recording: the board or its agent was "
                   "restarted, or the agent had waited its " +
                   time_text(longest_silence()));
  }
  if (is_in_force_) channel_.acknowledge(received_bytes_ += packet.whole.size());
  if (reply.has_leaving()) is_in_force_ = false;
  return reply.has_leaving();
}

void Resumer::on_resumable(const wire::Resumable& resumable) {
  is_in_force_ = true;
  plan_.is_direct = plan_.token && resumable.agent_address() == channel_.transport().peer_address();
  if (!std::exchange(awaits_answer_, false)) return;
  for (uint64_t next = resumable.requests(); next < requests_.size(); ++next) {
    channel_.write(requests_[next]);
  }
  channel_.resume_heartbeats();
  come_up();
}

void Resumer::on_closed() {
  channel_.transport().forget_stream();
  if (!is_down_) was_closed_ = !channel_.transport().timed_out();
  go_down("the connection was closed");
  redial_at_ = std::min(redial_at_, silence_ + kPauseAfterHangUp);
}

void Resumer::pursue(wire::PacketSplitter& splitter) try {
  if (wants_to_stop_) abandon();
  if (!redialer_ && silence_ < redial_at_) return;
  if (!redialer_) redialer_.emplace(plan_);
  if (std::optional<FreshStream> stream = redialer_->take())
    switch_to(std::move(*stream), splitter);
} catch (const CannotResume& error) {
  throw LinkLost("the link to " + plan_.board + " cannot be resumed: " + error.what());
}

void Resumer::switch_to(FreshStream stream, wire::PacketSplitter& splitter) {
  redialer_.reset();
  redial_at_ = silence_ + plan_.timeout;
  awaits_answer_ = true;
  splitter = std::move(stream.splitter);
  channel_.switch_to(std::move(stream.transport), std::move(stream.channel));
  wire::Request request;
  wire::HostHello& hello = *request.mutable_hello();
  hello.set_version(base::kProtocolVersion);
  hello.mutable_resume()->set_secret(terms_.secret());
  hello.mutable_resume()->set_received_bytes(received_bytes_);
  channel_.write(wire::preamble() + wire::control_packet(request.SerializeAsString()));
}

void Resumer::go_down(const std::string& cause) {
  if (std::exchange(is_down_, true)) return;
  redial_at_ = {};
  settings_.note("The link to " + plan_.board + " is down: " + cause + ". Reconnecting for up to " +
                 time_text(patience()) + "; Ctrl-C ends it with what has arrived");
  if (observer_) observer_(LinkState::kDown);
}

void Resumer::come_up() {
  const milliseconds outage = std::exchange(silence_, {});
  if (!std::exchange(is_down_, false)) return;
  was_closed_ = false;
  redialer_.reset();
  settings_.note("The link to " + plan_.board + " is back after " + time_text(outage));
  if (observer_) observer_(LinkState::kUp);
}

void Resumer::give_up() const {
  const std::string problem = redialer_ ? redialer_->last_problem() : "";
  throw LinkLost(
      plan_.board +
      (was_closed_ ? " closed the connection, and stayed away for " : " sent nothing for ") +
      time_text(patience()) + " (--reconnect-for allows more)" +
      (problem.empty() ? "" : "; at the last try, " + problem));
}

void Resumer::abandon() const {
  throw Abandoned("ended while the link to " + plan_.board + " was down");
}

}  // namespace flame::host::link
