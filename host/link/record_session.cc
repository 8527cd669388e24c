#include "host/link/record_session.h"

#include <utility>

namespace flame {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A slow board may take this long to prove its events and read every process's mappings.
constexpr auto kStartSilence = 60s;
// The agent reports once a second; the rest is room for a board that is swamped.
constexpr auto kRecordingSilence = 15s;
// `timeout` and some terminals deliver one interrupt twice.
constexpr auto kRepeatedInterrupt = 1s;

class RecordSession {
 public:
  RecordSession(AgentLink& link, const RecordingObserver& observer)
      : link_(link), observer_(observer) {
    link_.catch_interrupts(true);
  }
  ~RecordSession() { link_.catch_interrupts(false); }

  void run_to_end() {
    while (!ended_) {
      std::visit([this](const auto& message) { handle(message); },
                 link_.receive(started_ ? kRecordingSilence : kStartSilence));
    }
  }

  bool started() const { return started_; }

 private:
  void handle(const WireFrame& frame) {
    const std::optional<std::string_view> bytes = decoder_.decode(frame);
    if (!bytes || !batch_.ParseFromArray(bytes->data(), std::ssize(*bytes))) {
      throw Error(link_.board() + " sent samples that cannot be read");
    }
    observer_.on_frame(frame.whole);
    for (const wire::Record& record : batch_.records()) {
      if (record.has_header() && !std::exchange(started_, true)) {
        observer_.on_start(record.header());
      }
      if (record.has_notice()) last_notice_ = record.notice().text();
      if (record.end().reason() == wire::End::REASON_FAILED) {
        throw Error(link_.board() + " gave up recording: " + last_notice_);
      }
      ended_ |= record.has_end();
    }
  }

  void handle(const wire::Reply& reply) {
    if (reply.has_failure()) throw Error(link_.board() + ": " + reply.failure().text());
    if (reply.has_progress()) observer_.on_progress(reply.progress());
    if (reply.has_command_output()) observer_.on_command_output(reply.command_output().data());
  }

  void handle(AgentLink::Interrupted) {
    if (!stop_sent_at_) {
      wire::Request request;
      request.mutable_stop();
      link_.send(request);
      stop_sent_at_ = Clock::now();
    } else if (Clock::now() - *stop_sent_at_ > kRepeatedInterrupt) {
      throw Error("interrupted again before " + link_.board() + " had sent its last samples");
    }
  }

  AgentLink& link_;
  const RecordingObserver& observer_;
  DataFrameDecoder decoder_;
  wire::Batch batch_;
  std::string last_notice_;
  std::optional<Clock::time_point> stop_sent_at_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace

std::optional<std::string> run_recording(AgentLink& link, const wire::StartRecording& start,
                                         const RecordingObserver& observer) {
  RecordSession session(link, observer);
  wire::Request request;
  *request.mutable_start_recording() = start;
  link.send(request);
  try {
    session.run_to_end();
  } catch (const Error& error) {
    if (!session.started()) throw;
    return error.what();
  }
  return std::nullopt;
}

}  // namespace flame
