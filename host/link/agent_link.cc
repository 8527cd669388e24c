#include "host/link/agent_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/arch/arch.h"
#include "common/base/version.h"
#include "common/probes/load_errors.h"
#include "host/link/heartbeat_channel.h"
#include "host/link/resumer.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kGreetingSilence = 15s;
constexpr auto kFetchSilence = 15s;
// A slow board may first try sampling on each cluster, or hash files that have no build id.
constexpr auto kQuestionSilence = 60s;
// Silence is counted in these, so that a host that was suspended does not blame the board.
constexpr auto kReadSlice = 500ms;
// So many timeouts: for the agent of a swamped board, though not for its kernel; for all that
// crosses a swamped link; and for the work of an agent that still answers.
constexpr int kSwampedBoardFactor = 2;
constexpr int kSwampedLinkFactor = 4;
constexpr int kStuckWorkFactor = 4;
constexpr std::chrono::hours kLongestSuspension{24};

// An agent that listens was put there by the user. Any other came from flamehost's installation.
std::string version_mismatch(const std::string& board, const wire::Hello& hello, bool listens) {
  const std::string command = fmt::format(
      "flamehost agent-path {}", arch::arch_name(static_cast<arch::Arch>(hello.board().arch())));
  const std::string remedy =
      listens ? fmt::format(
                    R"sh(copy the right agent to the board and start it: scp "$({})" root@{}:)sh",
                    command, board.substr(0, board.rfind(':')))
              : fmt::format(
                    "install flamehost and its agents together again (make install); "
                    "`{}` then names the right agent",
                    command);
  return fmt::format("the agent on {} is version {:.64}, but this flamehost works only with {}; {}",
                     board, support::printable(hello.version()), base::kProtocolVersion, remedy);
}

}  // namespace

AgentLink::AgentLink(Transport transport, std::string board,
                     const std::optional<std::string>& token, std::chrono::seconds timeout,
                     const ResumeSettings& resuming, Redial redial)
    : channel_(std::make_unique<HeartbeatChannel>(std::move(transport), token)),
      board_(std::move(board)),
      timeout_(timeout),
      silence_limit_(std::max(kGreetingSilence, timeout)),
      splitter_("the agent at " + board_) {
  channel_->transport().set_timeout(timeout_);
  do_handshake();
  channel_->write(wire::preamble());
  const Message first = receive(kGreetingSilence);
  const auto* reply = std::get_if<wire::Reply>(&first);
  if (!reply || !reply->has_hello())
    throw base::Error(board_ + " did not answer as flameagent does");
  hello_ = reply->hello();
  if (hello_.version() != base::kProtocolVersion) {
    throw base::Error(version_mismatch(board_, hello_, /*listens=*/token.has_value()));
  }
  wire::Request answer;
  answer.mutable_hello()->set_version(base::kProtocolVersion);
  answer.mutable_hello()->set_timeout_ms(std::chrono::milliseconds(timeout_).count());
  if (resuming.patience != 0s) {
    resumer_ = std::make_unique<Resumer>(
        *channel_, resuming,
        Redialer::Plan{
            .redial = std::move(redial), .board = board_, .token = token, .timeout = timeout_});
    *answer.mutable_hello()->mutable_terms() = resumer_->terms();
  }
  channel_->write(wire::control_packet(answer.SerializeAsString()));
  silence_limit_ = timeout_;
  channel_->start_heartbeats(timeout_);
}

AgentLink::AgentLink(AgentLink&&) noexcept = default;
AgentLink::~AgentLink() = default;

void AgentLink::do_handshake() {
  const std::string advice = "; check that flameagent is what listens on that port";
  try {
    while (!channel_->is_established()) read_more();
  } catch (const LinkLost& lost) {
    throw base::Error(lost.what() + (" before the handshake ended" + advice));
  } catch (const net::ChannelError& error) {
    if (error.cause() == net::ChannelError::Cause::kWrongToken) throw;
    throw base::Error("cannot talk to " + board_ + ": " + error.what() + advice);
  }
}

PlainRoute AgentLink::find_plain_route() const {
  return channel_->transport().find_plain_route();
}

void AgentLink::send(const wire::Request& request) {
  if (lost_reason_) return;
  if (resumer_) return resumer_->send(request);
  channel_->write(wire::control_packet(request.SerializeAsString()));
}

void AgentLink::on_state_change(std::function<void(LinkState)> observer) {
  if (resumer_) resumer_->on_change(std::move(observer));
}

void AgentLink::send_from_any_thread(wire::Request request) {
  channel_->transport().post([this, posted = std::move(request)] { send(posted); });
}

void AgentLink::expect_overload(Overload strain) {
  if (lost_reason_ || std::exchange(strain_, strain) == strain) return;
  const auto timeout = strain == Overload::kLink ? timeout_ * kSwampedLinkFactor : timeout_;
  channel_->transport().set_timeout(timeout);
  silence_limit_ = strain == Overload::kBoard ? timeout_ * kSwampedBoardFactor : timeout;
  if (!may_be_suspended_) channel_->start_heartbeats(timeout);
}

void AgentLink::allow_suspension() {
  may_be_suspended_ = true;
  channel_->start_heartbeats(kLongestSuspension);
}

void AgentLink::catch_interrupts() {
  channel_->transport().catch_interrupts();
}

void AgentLink::release_interrupts() noexcept {
  channel_->transport().release_interrupts();
  if (resumer_) resumer_->on_work_ended();
}

void AgentLink::close() {
  if (!lost_reason_) lost_reason_ = "the link to " + board_ + " has been closed";
  channel_->hang_up();
}

void AgentLink::lose(const std::string& reason) {
  lost_reason_ = reason;
  channel_->hang_up();
  throw LinkLost(reason);
}

Transport::Reading AgentLink::read_within(std::chrono::seconds time) {
  Transport::Reading reading{Transport::Outcome::kTimedOut};
  for (auto slices = time / kReadSlice;
       slices > 0 && reading.outcome == Transport::Outcome::kTimedOut; --slices) {
    const Clock::time_point before = Clock::now();
    reading = channel_->transport().read(kReadSlice);
    if (Clock::now() - before > timeout_ + kReadSlice) was_suspended_ = true;
  }
  return reading;
}

bool AgentLink::read_across_outages() try {
  return resumer_->read_more(splitter_);
} catch (const Abandoned&) {
  lost_reason_ = "the link to " + board_ + " is down";
  channel_->hang_up();
  throw;
} catch (const net::ChannelError& error) {
  lose("on the link to " + board_ + ", " + error.what());
} catch (const LinkLost& lost) {
  lose(lost.what());
}

bool AgentLink::is_for_resumer(const wire::Packet& packet, const wire::Reply& reply) try {
  return resumer_ && resumer_->take(packet, reply);
} catch (const LinkLost& lost) {
  lose(lost.what());
}

bool AgentLink::read_more() {
  if (resumer_ && resumer_->is_in_force()) return read_across_outages();
  const std::string advice = " (--link-timeout allows more)";
  const Transport::Reading reading = read_within(silence_limit_);
  if (reading.outcome == Transport::Outcome::kInterrupted) return false;
  if (reading.outcome == Transport::Outcome::kTimedOut) {
    lose(board_ + " sent nothing for " + support::seconds_text(silence_limit_.count(), 0) + advice);
  }
  if (reading.outcome == Transport::Outcome::kClosed) {
    if (channel_->transport().timed_out()) {
      lose(board_ + " stopped answering for " + support::seconds_text(timeout_.count(), 0) +
           advice);
    }
    lose(board_ + " closed the connection" +
         (was_suspended_ ? " after flamehost was suspended" + advice : ""));
  }
  try {
    splitter_.feed(channel_->decrypt(reading.bytes));
  } catch (const net::ChannelError& error) {
    if (!channel_->is_established()) throw;
    lose("on the link to " + board_ + ", " + error.what());
  }
  return true;
}

bool AgentLink::note(const wire::Reply& reply) {
  // The agent waits by its own clock, and an emulator's can run several times too fast.
  if (reply.has_progress() || reply.has_bench_progress() || reply.has_stress_record()) {
    channel_->beat();
  }
  return reply.kind_case() != wire::Reply::KIND_NOT_SET;
}

AgentLink::Message AgentLink::receive(std::chrono::seconds silence) {
  if (lost_reason_) throw LinkLost(*lost_reason_);
  const std::chrono::seconds stuck_time = std::max(silence, timeout_ * kStuckWorkFactor);
  // An outage or a suspension counts as no more than the longest silence of a sound link.
  Clock::duration stuck_for{};
  for (Clock::time_point heard_at = Clock::now();;) {
    const std::optional<wire::Packet> packet = splitter_.next();
    if (!packet) {
      if (!read_more()) return Interrupted{};
      continue;
    }
    if (packet->follows_damage) lose("the stream from " + board_ + " is damaged");
    wire::Reply reply;
    if (packet->kind == wire::PacketKind::kControl &&
        !reply.ParseFromArray(packet->payload.data(), std::ssize(packet->payload))) {
      reply.Clear();
    }
    if (is_for_resumer(*packet, reply)) reply.Clear();
    if (packet->kind == wire::PacketKind::kData) return *packet;
    if (note(reply)) {
      if (reply.failure().busy()) throw probes::BusyError(board_ + ": " + reply.failure().text());
      if (reply.has_failure()) throw base::Error(board_ + ": " + reply.failure().text());
      return reply;
    }
    const Clock::time_point now = Clock::now();
    stuck_for += std::min<Clock::duration>(now - std::exchange(heard_at, now), silence_limit_);
    if (stuck_for > stuck_time) {
      lose(board_ + " still answers, but has made no progress in " +
           support::seconds_text(stuck_time.count(), 0));
    }
  }
}

wire::Reply AgentLink::ask(const wire::Request& question, wire::Reply::KindCase answer) {
  send(question);
  while (true) {
    const Message message = receive(kQuestionSilence);
    const auto* reply = std::get_if<wire::Reply>(&message);
    if (reply && reply->kind_case() == answer) return *reply;
  }
}

void AgentLink::fetch_binary(uint32_t binary_id, std::ostream& out) {
  wire::FetchBinary whole;
  whole.set_binary_id(binary_id);
  BinaryDownload download(whole, out);
  send(download.request());
  complete(download);
}

void AgentLink::complete(BinaryDownload& download) {
  try {
    while (true) {
      const Message message = receive(kFetchSilence);
      const auto* reply = std::get_if<wire::Reply>(&message);
      if (reply && download.take(reply->binary_chunk())) return;
    }
  } catch (const LinkLost& lost) {
    lose(lost.what());
  }
}

wire::Request BinaryDownload::request() const {
  wire::Request request;
  *request.mutable_fetch_binary() = range_;
  return request;
}

bool BinaryDownload::take(const wire::BinaryChunk& chunk) {
  if (chunk.binary_id() != range_.binary_id()) return false;
  if (!chunk.error().empty()) throw base::Error(chunk.error());
  *out_ << chunk.data();
  return chunk.last() || range_.piece_bytes() != 0;
}

}  // namespace flame::host::link
