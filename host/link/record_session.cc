#include "host/link/record_session.h"

#include "host/link/board_task.h"

namespace flame::host::link {
namespace {

// Room for a board that is swamped.
constexpr std::chrono::seconds kRecordSilence{15};

RecordingEnding::Kind kind_of(const base::Error& error) {
  if (dynamic_cast<const Abandoned*>(&error)) return RecordingEnding::Kind::kInterrupted;
  return dynamic_cast<const LinkLost*>(&error) ? RecordingEnding::Kind::kLinkLost
                                               : RecordingEnding::Kind::kFailed;
}

class RecordSession {
 public:
  RecordSession(AgentLink& link, const wire::Request& start, const RecordingObserver& observer)
      : link_(link), board_(link.board()), task_(link, start), observer_(observer) {
    link_.on_state_change(observer.on_link_state);
  }
  RecordSession(const RecordSession&) = delete;
  RecordSession& operator=(const RecordSession&) = delete;
  ~RecordSession() { link_.on_state_change({}); }

  RecordingEnding run() {
    try {
      while (!end_) std::visit([this](const auto& message) { handle(message); }, task_.next());
    } catch (const base::Error& error) {
      if (!task_.started()) throw;
      task_.stop();  // The board may be well, and it is the disk that is full.
      return {.kind = kind_of(error), .failure = error.what()};
    }
    return {.end = *end_};
  }

 private:
  void handle(const wire::Packet& packet) {
    const std::optional<std::string_view> bytes = decoder_.decode(packet);
    if (!bytes || !batch_.ParseFromArray(bytes->data(), std::ssize(*bytes))) {
      throw base::Error(board_ + " sent samples that cannot be read");
    }
    if (is_in_piece_ || !observer_.on_piece_mark) observer_.on_packet(packet.whole);
    if (observer_.on_batch) observer_.on_batch(batch_);
    for (const wire::Record& record : batch_.records()) {
      if (record.has_notice()) last_notice_ = record.notice().text();
      if (is_in_piece_) continue;  // Its header and end are its own.
      if (record.has_header() && !task_.started()) {
        task_.mark_started(kRecordSilence);
        observer_.on_start(record.header());
      }
      if (record.has_notice() && observer_.on_notice) observer_.on_notice(record.notice());
      if (record.end().reason() == wire::End::REASON_FAILED) {
        throw base::Error(board_ + " stopped recording: " + last_notice_);
      }
      if (record.has_end()) end_ = record.end();
    }
  }

  void handle(const wire::Reply& reply) {
    if (reply.has_piece_mark() && observer_.on_piece_mark) {
      is_in_piece_ = !reply.piece_mark().is_end();
      observer_.on_piece_mark(reply.piece_mark());
    }
    if (reply.has_progress()) observer_.on_progress(reply.progress());
    if (reply.has_command_output()) observer_.on_command_output(reply.command_output().data());
    if (reply.has_binary_chunk() && observer_.on_binary_chunk) {
      observer_.on_binary_chunk(reply.binary_chunk());
    }
  }

  AgentLink& link_;
  std::string board_;
  BoardTask task_;
  const RecordingObserver& observer_;
  wire::DataPacketDecoder decoder_;
  wire::Batch batch_;
  std::string last_notice_;
  std::optional<wire::End> end_;
  bool is_in_piece_ = false;
};

}  // namespace

RecordingEnding run_recording(AgentLink& link, const wire::StartRecording& start,
                              const RecordingObserver& observer) {
  wire::Request request;
  *request.mutable_start_recording() = start;
  return RecordSession(link, request, observer).run();
}

}  // namespace flame::host::link
