#include "host/link/record_session.h"

#include "host/link/board_task.h"

namespace flame::host::link {
namespace {

// Room for a board that is swamped.
constexpr std::chrono::seconds kRecordSilence{15};

class RecordSession {
 public:
  RecordSession(AgentLink& link, const wire::Request& start, const RecordingObserver& observer)
      : board_(link.board()), task_(link, start), observer_(observer) {}

  std::optional<std::string> run() {
    try {
      while (!ended_) std::visit([this](const auto& message) { handle(message); }, task_.next());
    } catch (const base::Error& error) {
      if (!task_.started()) throw;
      task_.stop();  // The board may be well, and it is the disk that is full.
      return error.what();
    }
    return std::nullopt;
  }

 private:
  void handle(const wire::Packet& packet) {
    const std::optional<std::string_view> bytes = decoder_.decode(packet);
    if (!bytes || !batch_.ParseFromArray(bytes->data(), std::ssize(*bytes))) {
      throw base::Error(board_ + " sent samples that cannot be read");
    }
    observer_.on_packet(packet.whole);
    for (const wire::Record& record : batch_.records()) {
      if (record.has_header() && !task_.started()) {
        task_.mark_started(kRecordSilence);
        observer_.on_start(record.header());
      }
      if (record.has_notice()) last_notice_ = record.notice().text();
      if (record.end().reason() == wire::End::REASON_FAILED) {
        throw base::Error(board_ + " stopped recording: " + last_notice_);
      }
      ended_ |= record.has_end();
    }
  }

  void handle(const wire::Reply& reply) const {
    if (reply.has_progress()) observer_.on_progress(reply.progress());
    if (reply.has_command_output()) observer_.on_command_output(reply.command_output().data());
    if (reply.has_binary_chunk() && observer_.on_binary_chunk) {
      observer_.on_binary_chunk(reply.binary_chunk());
    }
  }

  std::string board_;
  BoardTask task_;
  const RecordingObserver& observer_;
  wire::DataPacketDecoder decoder_;
  wire::Batch batch_;
  std::string last_notice_;
  bool ended_ = false;
};

}  // namespace

std::optional<std::string> run_recording(AgentLink& link, const wire::StartRecording& start,
                                         const RecordingObserver& observer) {
  wire::Request request;
  *request.mutable_start_recording() = start;
  return RecordSession(link, request, observer).run();
}

}  // namespace flame::host::link
