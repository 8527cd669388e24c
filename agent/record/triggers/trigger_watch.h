#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/os/doorbell.h"
#include "agent/output/notice.h"
#include "agent/record/flight/save_policy.h"
#include "agent/record/tracks/track_recorder.h"
#include "agent/record/triggers/cpu_meter.h"
#include "agent/record/triggers/exit_watch.h"
#include "agent/record/triggers/latch.h"
#include "agent/target/command.h"
#include "agent/target/target.h"
#include "proto/control.pb.h"

namespace flame::agent::triggers {

// Judges the conditions of --trigger, SIGUSR2 and the target's exit, on the recorder's thread.
class TriggerWatch {
 public:
  // All of these outlive it.
  struct Subject {
    const wire::StartRecording& request;
    const target::Target& target;
    const target::Command* command = nullptr;
    tracks::TrackRecorder& tracks;
    flight::SavePolicy& policy;
    const os::Doorbell* host_signal = nullptr;  // For a SIGUSR2 that the host passes on.
    uint64_t sample_ns = 0;                     // The CPU time that a sample stands for, or 0.
    std::function<void(const output::Notice&)> tell_user;  // At once, and not in a piece.
  };

  // Throws Error for a condition that this board or target cannot measure.
  explicit TriggerWatch(Subject subject);

  // As sampling starts.
  void start();
  // A process has taken the name of --name.
  void add_started(uint32_t pid, const std::string& name, uint64_t time_ns);
  const ExitWatch& exits() const { return exits_; }

  // These take what is the target's: its samples of CPU time, its other records and its spans.
  void on_sample(uint32_t pid) {
    if (cpu_) cpu_->on_sample(pid);
  }
  void on_record(const perf::RingRecord& record);
  void on_spans(const wire::Spans& spans, uint64_t record_ns);

  // The recorder should wake at this time, or when the descriptor is ready, and set its `revents`.
  uint64_t next_poll_ns() const { return watched_.empty() ? UINT64_MAX : next_reading_ns_; }
  pollfd& doorbell() { return doorbell_ = {epoll_.get(), POLLIN}; }
  // First thing after that, while the status of a process may still be there.
  void on_wake();
  // Tells the policy what has fired, when the rings have been read up to `time_ns`.
  void poll(uint64_t time_ns);
  // The same, after the last record.
  void finish(uint64_t end_ns);

 private:
  struct Watched {
    wire::TriggerCondition condition;
    Latch latch;
    bool has_seen_span = false;
  };

  void check(const wire::TriggerCondition& condition) const;
  wire::Trigger& fire(wire::TriggerCondition::Kind kind);
  void judge(Watched& watched, double value, uint64_t time_ns, const std::string& subject = "");
  void judge_readings(uint64_t time_ns);
  bool is_saved_in_crash_loop(uint64_t time_ns);
  void judge_signals_and_exits(uint64_t time_ns);
  void tell_of_unseen_spans();
  void pass_on_fired(uint64_t time_ns);
  uint32_t signal_count() const;

  Subject subject_;
  const os::Doorbell& sigusr2_ = os::catch_sigusr2();
  base::UniqueFd epoll_;
  pollfd doorbell_{-1, POLLIN};
  ExitWatch exits_;
  std::optional<CpuMeter> cpu_;
  std::vector<Watched> watched_;
  std::vector<wire::Trigger> fired_;
  uint64_t next_reading_ns_ = 0;
  uint64_t spans_due_ns_ = UINT64_MAX;
  uint32_t exits_in_loop_ = 0;
  uint64_t last_exit_ns_ = 0;
  uint32_t signals_seen_ = signal_count();
};

}  // namespace flame::agent::triggers
