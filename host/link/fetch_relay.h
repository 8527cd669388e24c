#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "host/link/agent_link.h"

namespace flame::host::link {

// Lets a second thread fetch binaries over a link that the first is reading a recording from.
class FetchRelay {
 public:
  explicit FetchRelay(AgentLink& link) : link_(link) {}

  // On the second thread. Writes that part of a binary, or throws Error.
  void fetch(const wire::FetchBinary& range, std::ostream& out);

  // On the first thread, for each chunk that it reads.
  void deliver(const wire::BinaryChunk& chunk);
  // Call when the first thread is done with the link, so that the second reads it from now on.
  void hand_over();

 private:
  AgentLink& link_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<BinaryDownload> download_;  // Until its last chunk has come.
  std::optional<std::string> failure_;
  bool handed_over_ = false;
};

}  // namespace flame::host::link
