#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "host/link/heartbeat_channel.h"
#include "host/link/redialer.h"
#include "proto/control.pb.h"

namespace flame::host::link {

// Carries an AgentLink's two streams of packets across outages, with none lost or repeated.
class Resumer {
 public:
  Resumer(HeartbeatChannel& channel, ResumeSettings settings, Redialer::Plan plan);

  // For the host's hello.
  const wire::ResumeTerms& terms() const { return terms_; }
  // From when the agent has accepted the terms until it says that it is leaving.
  bool is_in_force() const { return is_in_force_; }
  void on_change(std::function<void(LinkState)> observer) { observer_ = std::move(observer); }

  // After a Stop, an outage is not waited out, until that work has ended.
  void send(const wire::Request& request);
  void on_work_ended() { wants_to_stop_ = false; }
  // Feeds `splitter`, or replaces it. False if interrupted while the link is up. Throws LinkLost,
  // Abandoned or ChannelError.
  bool read_more(wire::PacketSplitter& splitter);
  // Call for each packet, with its reply if it holds one. True if it was only meant for this.
  // Throws LinkLost.
  bool take(const wire::Packet& packet, const wire::Reply& reply);

 private:
  void on_resumable(const wire::Resumable& resumable);
  // Mere silence is borne for at least the link's timeout, since a sound link has some.
  std::chrono::seconds longest_silence() const {
    return std::max(settings_.patience, plan_.timeout);
  }
  std::chrono::seconds patience() const {
    return was_closed_ ? settings_.patience : longest_silence();
  }
  void on_closed();
  void pursue(wire::PacketSplitter& splitter);
  void switch_to(FreshStream stream, wire::PacketSplitter& splitter);
  void go_down(const std::string& cause);
  void come_up();
  [[noreturn]] void give_up() const;
  [[noreturn]] void abandon() const;

  HeartbeatChannel& channel_;
  ResumeSettings settings_;
  Redialer::Plan plan_;
  wire::ResumeTerms terms_;
  std::chrono::milliseconds down_after_;
  std::function<void(LinkState)> observer_;
  // A conversation has few and small ones, so all are kept.
  std::vector<std::string> requests_;
  uint64_t received_bytes_ = 0;
  // Summed from short waits, so that the time for which the host was suspended is left out.
  std::chrono::milliseconds silence_{};
  std::chrono::milliseconds redial_at_{};  // By that same measure.
  std::optional<Redialer> redialer_;
  bool is_in_force_ = false;
  bool is_down_ = false;
  bool was_closed_ = false;
  bool awaits_answer_ = false;  // To Resume.
  bool wants_to_stop_ = false;
};

}  // namespace flame::host::link
