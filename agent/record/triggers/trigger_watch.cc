#include "agent/record/triggers/trigger_watch.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <ctime>
#include <utility>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "common/base/error.h"
#include "common/options/trigger_text.h"
#include "common/wire/shareable.h"

namespace flame::agent::triggers {
namespace {

using Condition = wire::TriggerCondition;

constexpr uint64_t kSecondNs = base::kNsPerSecond;
// A name that is mistyped cannot be told from that of a span that is yet to come.
constexpr uint64_t kSpanPatienceNs = 10 * kSecondNs;
// flame_span.h cuts a name to this.
constexpr size_t kMarkedNameBytes = 40;

Latch::Rule rule_for(const Condition& condition) {
  const double limit = condition.limit();
  switch (condition.kind()) {
    case Condition::KIND_CPU:
      return {limit, 0.8 * limit, 2 * kSecondNs, 60 * kSecondNs};
    case Condition::KIND_RSS:
      return {limit, 0.9 * limit, 2 * kSecondNs, 600 * kSecondNs};
    case Condition::KIND_TEMPERATURE:
      return {limit, limit - 5, 3 * kSecondNs, 600 * kSecondNs};
    default:
      return {limit, limit, 3 * kSecondNs, 3 * kSecondNs};
  }
}

}  // namespace

TriggerWatch::TriggerWatch(Subject subject)
    : subject_(std::move(subject)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      exits_(epoll_.get(), subject_.target.follows_name()) {
  if (!epoll_) throw base::errno_error("cannot create an epoll instance");
  for (const os::Doorbell* bell : {&sigusr2_, subject_.host_signal}) {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u32 = 0}};
    if (bell != nullptr) ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, bell->fd(), &event);
  }
  const auto& cpus = subject_.request.cpus();
  for (const Condition& condition : subject_.request.triggers()) {
    check(condition);
    watched_.push_back({condition, Latch(rule_for(condition))});
    if (condition.kind() != Condition::KIND_CPU) continue;
    cpu_.emplace(subject_.target.is_whole_system(), std::vector<uint32_t>(cpus.begin(), cpus.end()),
                 subject_.sample_ns);
  }
}

void TriggerWatch::check(const Condition& condition) const {
  const auto refuse = [&](const std::string& why) {
    throw base::Error("--trigger '" + options::condition_text(condition) +
                      "' could never fire: " + why);
  };
  switch (condition.kind()) {
    case Condition::KIND_CPU: {
      const size_t chosen = subject_.target.is_whole_system() ? subject_.request.cpus_size() : 0;
      const size_t cpus = chosen != 0 ? chosen : board::online_cpus().size();
      if (condition.limit() < 100 * static_cast<double>(cpus)) return;
      return refuse("the most that can be used here is " + std::to_string(100 * cpus) +
                    "% of one core; give a lower limit");
    }
    case Condition::KIND_RSS:
      if (condition.limit() < static_cast<double>(board::memory_bytes())) return;
      return refuse("the board has only " + std::to_string(board::memory_bytes() >> 20) +
                    " MiB of memory; give a lower limit");
    case Condition::KIND_TEMPERATURE:
      if (subject_.tracks.can_measure_temperature()) return;
      return refuse(
          "the board has no temperature sensor in /sys/class/thermal or /sys/class/hwmon; load its "
          "driver, or leave this trigger out");
    case Condition::KIND_SPAN:
      return;
    default:
      return refuse("the agent does not know it");
  }
}

void TriggerWatch::start() {
  const uint64_t time_ns = os::now_ns();
  spans_due_ns_ = time_ns + kSpanPatienceNs;
  if (const std::string& text = subject_.target.waiting_text(); !text.empty()) {
    subject_.tell_user({"name-awaited", text});
  }
  exits_.add_running(subject_.target.named_pids());
  if (!cpu_) return;
  for (const pid_t pid : subject_.target.pids()) cpu_->add_running(pid);
  if (subject_.command != nullptr) cpu_->add_started(subject_.command->pid(), time_ns);
}

void TriggerWatch::add_started(uint32_t pid, const std::string& name, uint64_t time_ns) {
  if (exits_.has(pid)) return;
  exits_.add_started(pid, name);
  if (cpu_) cpu_->add_started(pid, time_ns);
}

void TriggerWatch::on_record(const perf::RingRecord& record) {
  exits_.on_record(record);
  if (!cpu_ || record.type != PERF_RECORD_FORK) return;
  const wire::Fork fork = perf::parse_fork(record);
  if (fork.pid() != fork.parent_pid()) cpu_->on_fork(fork.pid());
}

void TriggerWatch::on_spans(const wire::Spans& spans, uint64_t record_ns) {
  for (Watched& watched : watched_) {
    const std::string& name = watched.condition.span_name();
    if (name.empty() ||
        (spans.name() != name && spans.name() != name.substr(0, kMarkedNameBytes))) {
      continue;
    }
    watched.has_seen_span = true;
    uint64_t start_ns = record_ns;
    for (int i = 0; i < spans.duration_ns_size(); ++i) {
      start_ns += spans.start_delta_ns(i);
      const auto duration_ns = static_cast<double>(spans.duration_ns(i));
      if (duration_ns <= watched.condition.limit()) continue;
      // All was calm from the end of the last slow one to the start of this.
      judge(watched, 0, start_ns);
      judge(watched, duration_ns, start_ns + spans.duration_ns(i));
    }
  }
}

void TriggerWatch::on_wake() {
  if (std::exchange(doorbell_.revents, 0) == 0) return;
  std::array<epoll_event, 64> events{};
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) exits_.look_at(events[i].data.u32);
}

wire::Trigger& TriggerWatch::fire(Condition::Kind kind) {
  wire::Trigger& trigger = fired_.emplace_back();
  trigger.mutable_condition()->set_kind(kind);
  trigger.set_unix_s(std::time(nullptr));
  trigger.set_uptime_s(os::now_ns(CLOCK_BOOTTIME) / kSecondNs);
  return trigger;
}

void TriggerWatch::judge(Watched& watched, double value, uint64_t time_ns,
                         const std::string& subject) {
  const Condition::Kind kind = watched.condition.kind();
  if (!watched.latch.fires(value, time_ns)) {
    // Heat and memory may stay high for good, so no save waits for them to fall.
    const bool is_passing = kind == Condition::KIND_CPU || kind == Condition::KIND_SPAN;
    if (is_passing && value > watched.condition.limit()) {
      subject_.policy.still_firing(watched.condition, time_ns);
    }
    return;
  }
  wire::Trigger& trigger = fire(kind);
  *trigger.mutable_condition() = watched.condition;
  trigger.set_value(value);
  trigger.set_subject(subject);
}

void TriggerWatch::judge_readings(uint64_t time_ns) {
  const std::optional<double> cpu_percent = cpu_ ? cpu_->read() : std::nullopt;
  for (Watched& watched : watched_) {
    const Condition::Kind kind = watched.condition.kind();
    if (kind == Condition::KIND_CPU && cpu_percent) judge(watched, *cpu_percent, time_ns);
    if (kind == Condition::KIND_RSS) {
      judge(watched, static_cast<double>(subject_.tracks.target_rss_bytes().value_or(0)), time_ns);
    }
    if (kind != Condition::KIND_TEMPERATURE) continue;
    const auto temperatures = subject_.tracks.temperatures();
    const auto hottest = std::ranges::max_element(
        temperatures, {}, &tracks::TrackRecorder::Temperature::millicelsius);
    if (hottest == temperatures.end()) continue;
    judge(watched, hottest->millicelsius / 1000.0, time_ns, hottest->sensor);
  }
}

uint32_t TriggerWatch::signal_count() const {
  return sigusr2_.rings() + (subject_.host_signal != nullptr ? subject_.host_signal->rings() : 0);
}

// A service that keeps exiting is one event, whose files must not push out the first.
bool TriggerWatch::is_saved_in_crash_loop(uint64_t time_ns) {
  constexpr uint32_t kAlwaysSaved = 4;
  if (time_ns > std::exchange(last_exit_ns_, time_ns) + 60 * kSecondNs) exits_in_loop_ = 0;
  if (++exits_in_loop_ == kAlwaysSaved + 1) {
    subject_.tell_user({"crash-loop",
                        "the service keeps exiting, so only its 8th, 16th, 32nd and so on exits "
                        "are saved, until it has run for a minute"});
  }
  return exits_in_loop_ <= kAlwaysSaved || std::has_single_bit(exits_in_loop_);
}

void TriggerWatch::judge_signals_and_exits(uint64_t time_ns) {
  const uint32_t signals = signal_count();
  if (std::exchange(signals_seen_, signals) != signals) fire(Condition::KIND_SIGNAL);
  for (const ExitWatch::Exit& exit : exits_.take_exits(time_ns)) {
    if (subject_.target.follows_name() && !is_saved_in_crash_loop(time_ns)) continue;
    wire::Trigger& trigger = fire(Condition::KIND_EXIT);
    trigger.set_subject("process " + std::to_string(exit.pid) +
                        (exit.name.empty() ? "" : " (" + exit.name + ")"));
    if (!exit.status) continue;
    const int status = *exit.status;
    WIFSIGNALED(status) ? trigger.set_signal(WTERMSIG(status))
                        : trigger.set_exit_code(WEXITSTATUS(status));
  }
}

void TriggerWatch::tell_of_unseen_spans() {
  spans_due_ns_ = UINT64_MAX;
  for (const Watched& watched : watched_) {
    if (watched.condition.span_name().empty() || watched.has_seen_span) continue;
    subject_.tell_user(
        {"span-unseen",
         "no span named '" + watched.condition.span_name() +
             "' has ended yet, so its trigger cannot fire; check the name, and that the "
             "program marks it with flame_span.h or connect times it with --span"});
  }
}

void TriggerWatch::pass_on_fired(uint64_t time_ns) {
  for (const wire::Trigger& trigger : std::exchange(fired_, {})) {
    subject_.tell_user({options::kTriggerNotice, options::trigger_text(trigger)});
    subject_.policy.fire(trigger, time_ns);
  }
}

void TriggerWatch::poll(uint64_t time_ns) {
  if (time_ns >= next_reading_ns_) {
    next_reading_ns_ = time_ns + CpuMeter::kStepNs;
    judge_readings(time_ns);
  }
  if (time_ns >= spans_due_ns_) tell_of_unseen_spans();
  judge_signals_and_exits(time_ns);
  pass_on_fired(time_ns);
}

void TriggerWatch::finish(uint64_t end_ns) {
  exits_.look_at_all();
  judge_signals_and_exits(UINT64_MAX);
  if (const auto status = subject_.command != nullptr ? subject_.command->status() : std::nullopt) {
    wire::Trigger& trigger = fire(Condition::KIND_EXIT);
    trigger.set_subject(wire::program_name(subject_.request.command(0)));
    status->signalled ? trigger.set_signal(status->number) : trigger.set_exit_code(status->number);
  }
  pass_on_fired(end_ns);
}

}  // namespace flame::agent::triggers
