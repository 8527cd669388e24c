#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "host/link/agent_link.h"

namespace flame::host::link {

struct RecordingObserver {
  std::function<void(std::string_view whole_packet)> on_packet;
  std::function<void(const wire::Header&)> on_start;
  std::function<void(const wire::Progress&)> on_progress;
  std::function<void(std::string_view)> on_command_output;
  std::function<void(const wire::BinaryChunk&)> on_binary_chunk;  // May be empty.
  std::function<void(const wire::Batch&)> on_batch;               // So may this.
  // With --keep or --max-size, on_packet gets only the packets of pieces, between two of these.
  std::function<void(const wire::PieceMark&)> on_piece_mark;
  std::function<void(const wire::Notice&)> on_notice;  // Outside the pieces. May be empty.
  std::function<void(LinkState)> on_link_state;        // At each change from kUp on. May be empty.
};

struct RecordingEnding {
  enum class Kind {
    kClean,        // The agent ended it, perhaps at a Ctrl-C, and all of it has arrived.
    kInterrupted,  // The user would not wait for the rest.
    kLinkLost,
    kFailed,  // On the board, or in storing it.
  };
  Kind kind = Kind::kClean;
  wire::End end;                       // Only if clean.
  std::optional<std::string> failure;  // Unless clean.
};

// Records until the agent ends the recording or the user interrupts it. Throws Error if it never
// begins. Once it has, a failure is returned instead, since what arrived is still worth drawing.
RecordingEnding run_recording(AgentLink& link, const wire::StartRecording& start,
                              const RecordingObserver& observer);

}  // namespace flame::host::link
