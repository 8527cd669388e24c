// A real agent on loopback, and the odd peers that tests put around it.
#pragma once

#include <functional>
#include <thread>

#include "common/net/plain_socket.h"
#include "common/net/secure_channel.h"
#include "tests/agent/support/transcript.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {

inline constexpr const char* kAgentToken = "the-right-token-0123";

bool is_running(const std::string& pid);

class ServedBoard {
 public:
  // As `setup`: an agent that runs from a file of its own is not busy with other tests' benchmarks.
  static constexpr const char* kFromOwnFile =
      R"(cp "$0" agent && exec ./agent --listen 127.0.0.1:0)";

  // `setup` is for the shell that becomes the agent.
  explicit ServedBoard(const std::string& flags = "", const std::string& setup = "true");

  std::string address() const { return "127.0.0.1:" + std::to_string(port); }
  // With the token.
  RunOptions options() const;
  RunResult flamehost(const Arguments& arguments) const;
  // Of the agent: "fd", "task".
  size_t count_entries(const std::string& directory) const;
  uint64_t anonymous_kb() const;
  double cpu_seconds() const;

  Workstation user;
  Process agent;
  uint16_t port = 0;
};

// A connection that goes only as far as it is told to. Waits throw Error.
class Caller {
 public:
  // `from` is an address of 127.0.0.0/8.
  explicit Caller(uint16_t port, const std::string& from = "127.0.0.1");

  // Both ignore a connection that has been closed.
  void write_raw(std::string_view bytes);
  void write(std::string_view plaintext);
  void say_hello(std::string_view token = kAgentToken);
  void await_answer();
  void finish_handshake();
  // Also all of the above.
  void log_in();
  void read_until(const std::function<bool()>& done);

  Transcript heard;

 private:
  std::string read_raw();

  base::UniqueFd socket_;
  std::optional<net::SecureChannel> channel_;
};

}  // namespace flame::test
