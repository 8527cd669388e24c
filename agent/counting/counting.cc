#include "agent/counting/counting.h"

#include <sys/resource.h>

#include <algorithm>
#include <map>
#include <set>

#include "agent/board/facts.h"
#include "agent/counting/counter_set.h"
#include "agent/os/descriptors.h"
#include "agent/os/system.h"
#include "agent/perf/cpu_hotplug.h"
#include "agent/target/command_relay.h"
#include "agent/target/cpu_times.h"
#include "agent/target/target.h"

namespace flame::agent::counting {
namespace {

// How often to look for the exit of a process that has no descriptor to wait on.
constexpr uint64_t kExitCheckNs = 10 * base::kNsPerMs;
constexpr uint64_t kLongestMs = uint64_t{1} << 40;
constexpr int kNiceness = -20;

// Fires at whole multiples of its period, or never if the period is 0.
class Timer {
 public:
  explicit Timer(uint64_t period_ms)
      : period_ns_(period_ms == 0 ? UINT64_MAX : std::min(period_ms, kLongestMs) * base::kNsPerMs) {
  }

  uint64_t due_ns() const { return due_ns_; }
  bool fires_at(uint64_t elapsed_ns) {
    if (elapsed_ns < due_ns_) return false;
    due_ns_ = (elapsed_ns / period_ns_ + 1) * period_ns_;
    return true;
  }

 private:
  uint64_t period_ns_;
  uint64_t due_ns_ = period_ns_;
};

class CountingRun {
 public:
  CountingRun(const wire::StartCounting& request, output::RecordingSink& sink,
              const std::function<void(const wire::Reply&)>& send)
      : request_(request.target()),
        sink_(sink),
        send_(send),
        target_(request_),
        plan_(plan_counters(request_,
                            target_.is_whole_system() ? perf::kEveryThread : perf::kThisThread,
                            board_, kernel_)),
        counters_(plan_, kernel_),
        interval_(request.request().interval_ms()) {}

  wire::End run(const os::StopSignal& stop) {
    open();
    // For this thread alone, and after the fork, so that a busy board does not delay a reading.
    ::setpriority(PRIO_PROCESS, 0, kNiceness);
    start();
    wire::End end;
    end.set_reason(wait_for_end(stop));
    send_last_snapshot();
    if (command_) target::finish_command(*command_, sink_, end);
    return end;
  }

 private:
  bool follows_command() const { return command_ && !target_.is_whole_system(); }
  // If so, intervals are merged. A command's output is throttled earlier, so it never causes this.
  bool is_link_far_behind() const {
    return sink_.backlog_bytes() > output::SampleDropper::kMostBacklogBytes;
  }
  uint64_t elapsed_ns() const { return os::now_ns() - start_ns_; }

  void open() {
    const std::vector<std::string> words(request_.command().begin(), request_.command().end());
    if (!words.empty()) command_.emplace(words, target::Command::Stdio::kCaptured);
    if (target_.is_whole_system()) {
      for (const uint32_t cpu : perf::chosen_cpus(request_, board_.online)) {
        watches_.try_emplace(cpu, cpu, kernel_);
      }
      return counters_.open_whole_system();
    }
    if (command_) return counters_.open_at_exec(command_->pid());
    target_.require_running();
    if (counters_.open_processes(target_.pids())) return;
    plan_.notices.push_back({"threads-missed",
                             "threads kept starting while the counters were opened, so some may "
                             "be left out; start the program with -- COMMAND instead"});
  }

  // Nothing is sent until the last step that can fail has passed.
  void start() {
    wire::Reply reply;
    wire::CountingStart& start = *reply.mutable_counts()->mutable_start();
    start.set_target(target_.description());
    for (const PlannedCounter& counter : plan_.counters)
      *start.add_counters() = counter.description;

    times_at_start_ = follows_command() ? target::CpuTimes{} : read_times();
    start_ns_ = os::now_ns();
    if (!follows_command()) counters_.enable();
    if (command_) command_->start();

    send_(reply);
    for (const output::Notice& notice : plan_.notices) send_notice(notice);
  }

  void send_notice(const output::Notice& notice) const {
    wire::Reply reply;
    reply.mutable_counts()->mutable_notice()->set_code(notice.code);
    reply.mutable_counts()->mutable_notice()->set_text(notice.text);
    send_(reply);
  }

  // A thread's counter for any CPU follows it wherever it runs, and needs no such care.
  void report_hotplug() {
    const auto report = [this](uint32_t cpu, const char* change) {
      if (!uncounted_cpus_.insert(cpu).second) return;
      send_notice({"cpu-hotplug", "CPU " + std::to_string(cpu) + change +
                                      ", and the counts leave it out from then on; count again"});
    };
    for (const auto& [cpu, watch] : watches_) {
      if (!uncounted_cpus_.contains(cpu) && !watch.is_alive()) report(cpu, " went offline");
    }
    if (!request_.cpus().empty() || (watches_.empty() && !board_.has_mixed_cores)) return;
    for (const uint32_t cpu : board::online_cpus()) {
      if (std::ranges::count(board_.online, cpu) == 0) report(cpu, " came online");
    }
  }

  wire::End::Reason wait_for_end(const os::StopSignal& stop) {
    Timer duration(request_.duration_ms());
    Timer heartbeat(base::kNsPerSecond / base::kNsPerMs);
    while (!wait(stop, std::min({duration.due_ns(), heartbeat.due_ns(), interval_.due_ns()}))) {
      if (command_ ? command_->status().has_value() : target_.has_exited()) {
        return wire::End::REASON_TARGET_EXITED;
      }
      const uint64_t time_ns = elapsed_ns();
      if (duration.fires_at(time_ns)) return wire::End::REASON_DURATION;
      if (heartbeat.fires_at(time_ns)) {
        sink_.on_progress(0, 0);
        report_hotplug();
      }
      if (interval_.fires_at(time_ns) && !is_link_far_behind()) send_(snapshot(time_ns));
    }
    return wire::End::REASON_STOPPED;
  }

  // Returns true if asked to stop.
  bool wait(const os::StopSignal& stop, uint64_t until_ns) {
    const bool must_watch = !command_ && !target_.is_whole_system();
    uint64_t left_ns = until_ns - std::min(until_ns, elapsed_ns());
    if (must_watch) left_ns = std::min(left_ns, kExitCheckNs);
    return target::wait_relaying_output(stop, left_ns, command_ ? &*command_ : nullptr, sink_);
  }

  wire::Reply snapshot(uint64_t time_ns) const {
    wire::Reply reply;
    reply.mutable_counts()->mutable_snapshot()->set_elapsed_ns(time_ns);
    counters_.read(*reply.mutable_counts()->mutable_snapshot());
    return reply;
  }

  void send_last_snapshot() {
    counters_.disable();
    wire::Reply reply = snapshot(elapsed_ns());
    report_hotplug();
    const std::optional<target::CpuTimes> times = read_times();
    // The times decrease if a descendant was orphaned, since its time leaves with it.
    if (times && times_at_start_ && times->user_ns >= times_at_start_->user_ns &&
        times->system_ns >= times_at_start_->system_ns) {
      wire::CpuTimes& sent = *reply.mutable_counts()->mutable_snapshot()->mutable_cpu_times();
      sent.set_user_ns(times->user_ns - times_at_start_->user_ns);
      sent.set_system_ns(times->system_ns - times_at_start_->system_ns);
    }
    send_(reply);
  }

  std::optional<target::CpuTimes> read_times() const {
    if (target_.is_whole_system()) {
      if (!uncounted_cpus_.empty()) return std::nullopt;  // /proc/stat lists only those online.
      return target::system_times({request_.cpus().begin(), request_.cpus().end()});
    }
    if (!request_.cpus().empty()) return std::nullopt;  // A process's times are not kept by CPU.
    if (target_.has_reused_pid()) return std::nullopt;
    if (!command_) return target::family_times(target_.named_pids());
    const std::optional<target::Command::Status> status = command_->status();
    return status ? target::CpuTimes{status->user_ns, status->system_ns}
                  : target::family_times({command_->pid()});
  }

  const wire::StartRecording& request_;
  output::RecordingSink& sink_;
  const std::function<void(const wire::Reply&)>& send_;
  perf::PerfKernel kernel_;
  target::Target target_;
  CountingBoard board_ = read_counting_board();
  CounterPlan plan_;
  std::map<uint32_t, perf::CpuWatch> watches_;  // For the whole system.
  std::set<uint32_t> uncounted_cpus_;
  CounterSet counters_;
  Timer interval_;
  std::optional<target::Command> command_;
  std::optional<target::CpuTimes> times_at_start_;
  uint64_t start_ns_ = 0;
};

}  // namespace

wire::End count_events(const wire::StartCounting& request, const os::StopSignal& stop,
                       output::RecordingSink& sink,
                       const std::function<void(const wire::Reply&)>& send) {
  os::raise_descriptor_limit();
  return CountingRun(request, sink, send).run(stop);
}

}  // namespace flame::agent::counting
