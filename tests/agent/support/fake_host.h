#pragma once

#include <functional>
#include <optional>

#include "common/base/unique_fd.h"
#include "common/base/version.h"
#include "common/net/secure_channel.h"
#include "common/options/recording_options.h"
#include "tests/agent/support/transcript.h"

namespace flame::test {

// A host's first bytes. Its timeout is long enough for a test to send no heartbeats.
std::string host_greeting(const std::string& version = base::kProtocolVersion);

base::UniqueFd connect_to_loopback(uint16_t port);

// The host's end of a conversation with the real agent. Waits throw Error after a minute.
class FakeHost {
 public:
  // Starts `flameagent --stdio` on pipes, with FLAME_TOKEN set and a stray descriptor open.
  FakeHost();
  // Throws ChannelError if the agent refuses the token.
  FakeHost(uint16_t port, std::string_view token);
  ~FakeHost() { hang_up(); }

  void start(const options::RecordingFlags& flags);
  void stop();
  void send(const wire::Request& request);
  void read_until(const std::function<bool()>& done);
  // Until the recording's End, or a failure.
  Transcript& finish();
  Transcript& record(const options::RecordingFlags& flags);
  // All the chunks as one.
  wire::BinaryChunk fetch(uint32_t binary_id);
  // Returns the agent's wait status, if this started it.
  int hang_up();

  pid_t agent_pid() const { return agent_pid_; }
  Transcript heard;

 private:
  void greet();
  void send_bytes(std::string_view bytes);
  void write_raw(std::string_view bytes);

  base::UniqueFd from_agent_;
  base::UniqueFd to_agent_;
  std::optional<net::SecureChannel> channel_;
  pid_t agent_pid_ = 0;
};

}  // namespace flame::test
