#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "common/net/secure_channel.h"
#include "common/wire/packet.h"
#include "host/link/resuming.h"

namespace flame::host::link {

// A new stream on which an agent has said hello, and the host nothing yet.
struct FreshStream {
  Transport transport;
  std::unique_ptr<net::SecureChannel> channel;  // Null if it is not encrypted.
  wire::PacketSplitter splitter;
};

// Tries again and again to reach an agent. It has a thread of its own, so that the host can go on
// listening to the old stream, which may only have stalled, and to Ctrl-C.
class Redialer {
 public:
  struct Plan {
    Redial redial;
    std::string board;
    std::optional<std::string> token;
    std::string socket_name;
    std::chrono::seconds timeout;
    // If not, a refusal may be that of a relay that is being restarted.
    bool is_direct = false;
  };

  explicit Redialer(Plan plan);

  // Never waits, and gives a stream only once. Throws CannotResume.
  std::optional<FreshStream> take();
  // Why the last attempt failed, if one has.
  std::string last_problem() const;

 private:
  FreshStream keep_trying(const std::stop_token& stop);
  void await_hello(FreshStream& stream, const std::stop_token& stop) const;

  Plan plan_;
  mutable std::mutex mutex_;
  std::string last_problem_;
  std::future<FreshStream> result_;
  std::jthread thread_;
};

}  // namespace flame::host::link
