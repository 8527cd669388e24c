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
};

// Records until the agent ends the recording or the user interrupts it. Throws Error if it never
// begins. Once it has, a failure is returned instead, since what arrived is still worth drawing.
std::optional<std::string> run_recording(AgentLink& link, const wire::StartRecording& start,
                                         const RecordingObserver& observer);

}  // namespace flame::host::link
