#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "host/link/board_address.h"

namespace flame::host::link {

class ChildProcess;

// Where the host may make a second, plain connection to a board. It follows from what the user
// gave, and never from what the board says.
struct PlainRoute {
  std::string host;         // A name or a numeric address.
  uint16_t agent_port = 0;  // 0 unless the conversation itself is over TCP.
};

// May take a moment, on any thread. Throws Error, with the remedy, where there is no route.
using PlainRouteFinder = std::function<PlainRoute()>;

class ConnectionRefused : public base::Error {
 public:
  using base::Error::Error;
};

// A byte stream to an agent, read by waiting. It keeps Asio out of the headers.
class Transport {
 public:
  enum class Outcome { kBytes, kClosed, kTimedOut, kInterrupted };
  struct Reading {
    Outcome outcome;
    std::string_view bytes;  // Valid until the next read.
  };

  // Throws Error, with the likely cause.
  static Transport dial(const BoardAddress& board,
                        std::chrono::milliseconds timeout = std::chrono::seconds(10),
                        const std::stop_token& stop = {});
  // Talks to the child's standard input and output. If its standard error is captured, that goes
  // to `on_errors`, inside a read.
  static Transport to_child(std::unique_ptr<ChildProcess> child,
                            std::function<void(std::string_view)> on_errors = {});

  Transport(Transport&&) noexcept;
  ~Transport();

  Reading read(std::chrono::milliseconds timeout);
  // Passes on now what the child has written to its standard error.
  void relay_errors();
  // Has the next read return `rest`, the unused end of the last one.
  void put_back(std::string_view rest);
  // From any one thread at a time. A failure shows as kClosed, after whatever the peer had sent.
  void write(std::string_view bytes);
  // The stream fails once the peer's kernel has been silent, or a write has stalled, for this long.
  void set_timeout(std::chrono::milliseconds time);
  // Whether that is why it closed.
  bool timed_out() const;
  // Closes the stream, and ends a child without waiting for it to notice.
  // The child first gets up to `grace` to pass on what was written, and to exit.
  void hang_up(std::chrono::milliseconds grace = {});
  // After kClosed, makes reads wait again for their timeout, an interrupt or a posted task.
  void forget_stream();
  // Hangs up, and goes on with the stream of `other`, whose last read must have given bytes.
  void switch_to(Transport other);
  int descriptor() const;
  // As SocketAddress::text. Empty unless it is TCP.
  std::string peer_address() const;

  // From any thread: `task` runs inside a read, the present one or the next.
  void post(std::function<void()> task);

  // A dialled transport leads to the address that it reached, and a child's to loopback.
  void set_plain_route(PlainRouteFinder finder);
  PlainRoute find_plain_route() const;

  // Until released, SIGINT, SIGTERM and SIGHUP come as kInterrupted instead of ending the program.
  void catch_interrupts();
  void release_interrupts() noexcept;
  bool catches_interrupts() const;

 private:
  struct State;
  Transport();
  std::unique_ptr<State> state_;
};

}  // namespace flame::host::link
