#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <variant>

#include "common/base/error.h"
#include "common/net/secure_channel.h"
#include "common/wire/packet.h"
#include "host/link/resuming.h"
#include "host/link/transport.h"
#include "proto/control.pb.h"

namespace flame::host::link {

class HeartbeatChannel;
class Resumer;

// How long either end waits for a sign of life from the other, unless the user says.
inline constexpr std::chrono::seconds kDefaultLinkTimeout{8};

// One binary on its way from the board to a stream.
class BinaryDownload {
 public:
  BinaryDownload(wire::FetchBinary range, std::ostream& out)
      : range_(std::move(range)), out_(&out) {}

  wire::Request request() const;
  // True once all that was asked for has come. Throws Error.
  bool take(const wire::BinaryChunk& chunk);

 private:
  wire::FetchBinary range_;
  std::ostream* out_;
};

// A conversation with one agent.
class AgentLink {
 public:
  // What is being swamped on purpose, and so may be slow to carry a sign of life.
  enum class Overload { kNone, kBoard, kLink };
  struct Interrupted {};
  // A Packet is a data packet, valid until the next receive.
  using Message = std::variant<wire::Reply, wire::Packet, Interrupted>;

  // Returns once the agent has said hello, and throws Error if it is of another version. With a
  // token the link is encrypted, and a wrong one throws ChannelError. `board` names it in errors.
  AgentLink(Transport transport, std::string board, const std::optional<std::string>& token,
            std::chrono::seconds timeout = kDefaultLinkTimeout, const ResumeSettings& resuming = {},
            Redial redial = {});
  AgentLink(AgentLink&&) noexcept;
  ~AgentLink();

  const wire::Hello& hello() const { return hello_; }
  const std::string& board() const { return board_; }
  // What tells it from another board at that address: the token, or the ssh command.
  const std::string& credential() const { return credential_; }
  void set_credential(std::string credential) { credential_ = std::move(credential); }

  // See PlainRouteFinder.
  PlainRoute find_plain_route() const;

  void send(const wire::Request& request);
  // Sent by whichever thread is waiting in receive, or next does.
  void send_from_any_thread(wire::Request request);
  // Throws LinkLost, or Error if the agent reports a failure. `silence` is how long the work in
  // hand may have nothing to say; an agent that stops answering heartbeats is missed sooner.
  Message receive(std::chrono::seconds silence);
  wire::Reply ask(const wire::Request& question, wire::Reply::KindCase answer);

  // `observer` is called inside receive, and only if the link can be resumed. It may be empty.
  void on_state_change(std::function<void(LinkState)> observer);

  void expect_overload(Overload strain);
  // For an agent that a closed pipe tells of the host's death: it then waits through a Ctrl-Z.
  void allow_suspension();
  void catch_interrupts();
  void release_interrupts() noexcept;
  // Lets the agent go, for a host that lives on.
  void close();

  // Writes the board's copy of a binary that a recording on this link announced, or throws Error.
  void fetch_binary(uint32_t binary_id, std::ostream& out);
  // Receives the rest of a binary that was requested.
  void complete(BinaryDownload& download);

 private:
  void do_handshake();
  [[noreturn]] void lose(const std::string& reason);
  // False for the mere answer to a heartbeat.
  bool note(const wire::Reply& reply);
  Transport::Reading read_within(std::chrono::seconds time);
  // False if interrupted.
  bool read_more();
  bool read_across_outages();
  bool is_for_resumer(const wire::Packet& packet, const wire::Reply& reply);

  std::unique_ptr<HeartbeatChannel> channel_;
  std::unique_ptr<Resumer> resumer_;
  std::string board_;
  std::string credential_;
  std::chrono::seconds timeout_;
  std::chrono::seconds silence_limit_;  // After which the agent is taken for dead.
  Overload strain_ = Overload::kNone;
  bool may_be_suspended_ = false;
  bool was_suspended_ = false;
  wire::PacketSplitter splitter_;
  wire::Hello hello_;
  std::optional<std::string> lost_reason_;
};

}  // namespace flame::host::link
