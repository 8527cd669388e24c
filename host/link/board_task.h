#pragma once

#include <chrono>
#include <optional>
#include <variant>

#include "host/link/agent_link.h"

namespace flame::host::link {

// Long work on a board, such as a recording. While this lives, Ctrl-C asks the agent to end the
// work in good order, and a second one stops waiting for that.
class BoardTask {
 public:
  using Message = std::variant<wire::Reply, wire::Packet>;

  BoardTask(AgentLink& link, const wire::Request& start);
  BoardTask(const BoardTask&) = delete;
  BoardTask& operator=(const BoardTask&) = delete;
  ~BoardTask();

  // Throws Error if the agent reports a failure or the link is lost.
  Message next();
  // The same, for work that sends no data packets.
  wire::Reply next_reply();

  // Asks the agent to end the work.
  void stop();

  // From here on the agent reports each second, and `silence` means that it is gone.
  void mark_started(std::chrono::seconds silence) { running_silence_ = silence; }
  bool started() const { return running_silence_.has_value(); }
  bool interrupted() const { return stop_sent_at_.has_value(); }
  // Whether any task of this process has been, so that work that waits need not start.
  static bool any_interrupted();

 private:
  void on_interrupt();

  AgentLink& link_;
  std::optional<std::chrono::steady_clock::time_point> stop_sent_at_;
  std::optional<std::chrono::seconds> running_silence_;
};

}  // namespace flame::host::link
