#include "host/link/heartbeat_channel.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>

#include "common/wire/packet.h"
#include "proto/control.pb.h"

namespace flame::host::link {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Longer than the second between an agent's reports, which bring beats forward.
constexpr milliseconds kLongestBeatInterval{1500};
constexpr int kLeastBeatsInTimeout = 5;
// Well below what the agent lets be in flight while it sends a binary.
constexpr uint64_t kBytesBetweenBeats = 256 << 10;
// For ssh to pass the farewell on.
constexpr milliseconds kFarewellTime{500};

}  // namespace

HeartbeatChannel::HeartbeatChannel(Transport transport, const std::optional<std::string>& token)
    : transport_(std::move(transport)) {
  if (!token) return;
  channel_ = std::make_unique<net::SecureChannel>(net::SecureChannel::Role::kHost, *token);
  transport_.write(channel_->take_outgoing());
}

HeartbeatChannel::~HeartbeatChannel() {
  if (farewell_) farewell_->say();
}

void HeartbeatChannel::write(std::string_view plaintext) {
  const std::lock_guard lock(mutex_);
  send(plaintext);
}

std::string HeartbeatChannel::decrypt(std::string_view bytes) {
  if (!channel_) return std::string(bytes);
  const std::lock_guard lock(mutex_);
  std::string plaintext = channel_->receive(bytes);
  transport_.write(channel_->take_outgoing());
  return plaintext;
}

void HeartbeatChannel::start_heartbeats(milliseconds timeout) {
  const std::lock_guard lock(mutex_);
  timeout_ = timeout;
  send_beat();
  if (!beater_.joinable()) {
    beater_ = std::jthread([this](const std::stop_token& stop) { beat_until(stop); });
  }
}

void HeartbeatChannel::beat() {
  const std::lock_guard lock(mutex_);
  if (beater_.joinable()) send_beat();
}

void HeartbeatChannel::hang_up() {
  if (farewell_) farewell_->say();
  transport_.hang_up(farewell_ ? kFarewellTime : milliseconds());
  farewell_.reset();
  beater_ = {};
}

void HeartbeatChannel::set_farewell(std::string text) {
  farewell_text_ = std::move(text);
  farewell_.emplace(farewell_text_, transport_.descriptor());
}

void HeartbeatChannel::acknowledge(uint64_t received_bytes) {
  const std::lock_guard lock(mutex_);
  received_bytes_ = received_bytes;
  if (received_bytes_ - reported_bytes_ >= kBytesBetweenBeats) send_beat();
}

void HeartbeatChannel::switch_to(Transport transport, std::unique_ptr<net::SecureChannel> channel) {
  const std::lock_guard lock(mutex_);
  is_paused_ = true;
  farewell_.reset();
  transport_.switch_to(std::move(transport));
  channel_ = std::move(channel);
  farewell_.emplace(farewell_text_, transport_.descriptor());
}

void HeartbeatChannel::resume_heartbeats() {
  const std::lock_guard lock(mutex_);
  is_paused_ = false;
  send_beat();
}

void HeartbeatChannel::send(std::string_view plaintext) {
  if (!channel_) return transport_.write(plaintext);
  channel_->send(plaintext);
  transport_.write(channel_->take_outgoing());
}

void HeartbeatChannel::send_beat() {
  wire::Request request;
  request.mutable_heartbeat()->set_timeout_ms(timeout_.count());
  request.mutable_heartbeat()->set_received_bytes(reported_bytes_ = received_bytes_);
  if (!is_paused_) send(wire::control_packet(request.SerializeAsString()));
  next_beat_ = Clock::now() + std::min(kLongestBeatInterval, timeout_ / kLeastBeatsInTimeout);
}

void HeartbeatChannel::beat_until(const std::stop_token& stop) try {
  sigset_t all;  // top's Ctrl-Z is for the thread that draws.
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::condition_variable_any stopped;
  for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
    if (Clock::now() >= next_beat_) send_beat();
    stopped.wait_until(lock, stop, Clock::time_point(next_beat_), [] { return false; });
  }
} catch (const base::Error&) {
  return;  // The encryption has broken down, which the reader reports.
}

}  // namespace flame::host::link
