#include "host/link/agent_link.h"

#include <utility>

namespace flame {
namespace {

using namespace std::chrono_literals;

constexpr auto kGreetingSilence = 15s;
constexpr auto kFetchSilence = 15s;
// Above any real program, yet short of filling the workstation's disk.
constexpr uint64_t kMaxBinaryBytes = uint64_t{4} << 30;

}  // namespace

AgentLink::AgentLink(Transport transport, std::string board,
                     const std::optional<std::string>& token)
    : transport_(std::move(transport)),
      board_(std::move(board)),
      splitter_("the agent at " + board_) {
  if (token) {
    channel_ = std::make_unique<SecureChannel>(SecureChannel::Role::kHost, *token);
    shake_hands();
  }
  write(preamble());
  const Message first = receive(kGreetingSilence);
  const auto* reply = std::get_if<wire::Reply>(&first);
  if (reply && reply->has_failure()) throw Error(board_ + ": " + reply->failure().text());
  if (!reply || !reply->has_hello()) throw Error(board_ + " did not greet as flameagent does");
  hello_ = reply->hello();
}

void AgentLink::shake_hands() {
  const std::string advice = "; check that flameagent is what listens on that port";
  try {
    transport_.write(channel_->take_outgoing());
    while (!channel_->established()) read_more(kGreetingSilence);
  } catch (const LinkLost& lost) {
    throw Error(lost.what() + (" before the handshake ended" + advice));
  } catch (const ChannelError& error) {
    if (error.cause() == ChannelError::Cause::kWrongToken) throw;
    throw Error("cannot talk to " + board_ + ": " + error.what() + advice);
  }
}

void AgentLink::write(std::string_view plaintext) {
  if (!channel_) return transport_.write(plaintext);
  channel_->send(plaintext);
  transport_.write(channel_->take_outgoing());
}

void AgentLink::send(const wire::Request& request) {
  if (!lost_reason_) write(control_frame(request.SerializeAsString()));
}

void AgentLink::send_from_any_thread(wire::Request request) {
  transport_.post([this, posted = std::move(request)] { send(posted); });
}

bool AgentLink::read_more(std::chrono::seconds silence) {
  const Transport::Reading reading = transport_.read(silence);
  if (reading.outcome == Transport::Outcome::kInterrupted) return false;
  if (reading.outcome == Transport::Outcome::kClosed) {
    lost_reason_ = board_ + " closed the connection";
  } else if (reading.outcome == Transport::Outcome::kTimedOut) {
    lost_reason_ = board_ + " sent nothing for " + std::to_string(silence.count()) + " s";
  } else if (!channel_) {
    splitter_.feed(reading.bytes);
  } else {
    try {
      splitter_.feed(channel_->receive(reading.bytes));
      transport_.write(channel_->take_outgoing());
    } catch (const ChannelError& error) {
      if (!channel_->established()) throw;
      lost_reason_ = "on the link to " + board_ + ", " + error.what();
    }
  }
  if (lost_reason_) throw LinkLost(*lost_reason_);
  return true;
}

AgentLink::Message AgentLink::receive(std::chrono::seconds silence) {
  if (lost_reason_) throw LinkLost(*lost_reason_);
  while (true) {
    const std::optional<WireFrame> frame = splitter_.next();
    if (!frame) {
      if (!read_more(silence)) return Interrupted{};
    } else if (frame->follows_damage) {
      lost_reason_ = "the stream from " + board_ + " is damaged";
      throw LinkLost(*lost_reason_);
    } else if (frame->kind == FrameKind::kData) {
      return *frame;
    } else if (wire::Reply reply;
               frame->kind == FrameKind::kControl &&
               reply.ParseFromArray(frame->payload.data(), std::ssize(frame->payload))) {
      return reply;
    }
  }
}

void AgentLink::fetch_binary(uint32_t binary_id, std::ostream& out) {
  BinaryDownload download(binary_id, out);
  send(download.request());
  complete(download);
}

void AgentLink::complete(BinaryDownload& download) {
  try {
    while (true) {
      const Message message = receive(kFetchSilence);
      const auto* reply = std::get_if<wire::Reply>(&message);
      if (reply && reply->has_failure()) throw Error(reply->failure().text());
      if (reply && download.take(reply->binary_chunk())) return;
    }
  } catch (const LinkLost& lost) {
    lost_reason_ = lost.what();
    throw;
  }
}

wire::Request BinaryDownload::request() const {
  wire::Request request;
  request.mutable_fetch_binary()->set_binary_id(binary_id_);
  return request;
}

bool BinaryDownload::take(const wire::BinaryChunk& chunk) {
  if (chunk.binary_id() != binary_id_) return false;
  if (!chunk.error().empty()) throw Error(chunk.error());
  bytes_ += chunk.data().size();
  if (bytes_ > kMaxBinaryBytes) throw LinkLost("the board sent a binary of more than 4 GiB");
  *out_ << chunk.data();
  return chunk.last();
}

}  // namespace flame
