#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "host/link/board_address.h"

namespace flame {

// A byte stream to an agent, read by waiting. It keeps Asio out of the headers.
class Transport {
 public:
  enum class Outcome { kBytes, kClosed, kTimedOut, kInterrupted };
  struct Reading {
    Outcome outcome;
    std::string_view bytes;  // Valid until the next read.
  };

  // These throw Error, with the likely cause.
  static Transport dial(const BoardAddress& board);
  // Talks to the program's standard input and output. It is in a session of its own, so Ctrl-C
  // reaches only the host, which then ends the work in good order.
  static Transport spawn(const std::filesystem::path& program, std::vector<std::string> arguments);

  Transport(Transport&&) noexcept;
  ~Transport();

  Reading read(std::chrono::milliseconds timeout);
  // A failure shows as kClosed, after whatever the peer had still sent.
  void write(std::string_view bytes);

  // From any thread: `task` runs inside a read, the present one or the next.
  void post(std::function<void()> task);

  // While on, SIGINT, SIGTERM and SIGHUP come as kInterrupted instead of ending the program.
  void catch_interrupts(bool on);

 private:
  struct State;
  Transport();
  std::unique_ptr<State> state_;
};

}  // namespace flame
