#include "agent/record/off_cpu/off_cpu_tracer.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/record/off_cpu/held_stacks.h"
#include "agent/record/off_cpu/off_cpu_accounting.h"
#include "agent/record/off_cpu/proc_thread_state.h"
#include "agent/record/off_cpu/quiet_threads.h"
#include "agent/record/off_cpu/recurring_stacks.h"
#include "agent/record/off_cpu/scheduler_access.h"
#include "agent/record/off_cpu/wakers.h"
#include "common/base/error.h"

namespace flame::agent::off_cpu {
namespace {

// The token bucket for stacks, one for the shared events and one for the quiet threads and the long
// waits: its refill rate and its capacity.
constexpr uint64_t kStacksPerSecond = 1000;
constexpr uint64_t kMostSavedStacks = 2000;
// Time budgets for reading /proc.
constexpr uint64_t kLookingAtStartNs = 500 * base::kNsPerMs;
constexpr uint64_t kLookingPerTickNs = 10 * base::kNsPerMs;
constexpr uint64_t kTicksPerFullReport = 4;

// Where switches give no stacks, the agent looks this often for sleeps that have none, while there
// have lately been short ones. Its looks at overdue sleeps may take 1/N of a CPU, and at others
// 1/M, after a first burst.
constexpr uint64_t kWatchIntervalNs = 5 * base::kNsPerMs;
constexpr uint64_t kKeepWatchingNs = 2 * base::kNsPerSecond;
constexpr uint64_t kTicksWatchedAtFirst = 2;
constexpr uint64_t kOverdueLookingRest = 25;
constexpr uint64_t kUsualLookingRest = 100;
constexpr uint64_t kLookingBurstNs = base::kNsPerSecond;

// The events of Wakers follow these, if there are any.
enum Attr : size_t {
  kSwitchAttr,
  kStackAttr,
  kOwnStackAttr,  // Of a quiet thread.
  kFirstWakerAttr,
  kWakerStackAttr = kFirstWakerAttr + Wakers::kWithStack,
};

Wakers::Attr waker_attr(size_t attr) {
  return static_cast<Wakers::Attr>(attr - kFirstWakerAttr);
}

class OffCpuTracer : public perf::Tracer {
 public:
  OffCpuTracer(const perf::TracerContext& context, SchedulerAccess access)
      : base_(context.plan.base),
        cpus_(context.plan.cpus),
        access_(std::move(access)),
        names_(context.is_target),
        accounting_({.cpus = cpus_,
                     .has_wakeups = access_.tracepoints.has_value(),
                     .report = std::bind_front(&OffCpuTracer::take_spans, this),
                     .describe = std::bind_front(&ThreadNames::describe, &names_),
                     .read_run_queue_ns = access_.reads_run_queue ? read_run_queue_ns : nullptr}) {
    if (context.request.keep_ms() != 0 || context.request.max_bytes() != 0) recurring_.emplace();
    if (!access_.tracepoints) return;
    wakers_.emplace(*access_.tracepoints, base_, accounting_, names_,
                    std::bind_front(&OffCpuTracer::write_stack, this));
  }

  wire::Event describe() const override {
    wire::Event event;
    event.set_name("off-cpu");
    event.set_role(wire::Event::ROLE_OFF_CPU);
    return event;
  }

  std::vector<perf_event_attr> attrs() const override {
    perf_event_attr switches = base_;
    switches.config = PERF_COUNT_SW_DUMMY;
    switches.context_switch = 1;
    if (base_.exclude_kernel) return {switches};
    perf_event_attr stacks = base_;
    stacks.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    std::vector<perf_event_attr> all = {switches, stacks, stacks};
    if (wakers_) all.insert(all.end(), wakers_->attrs().begin(), wakers_->attrs().end());
    return all;
  }

  // Otherwise a thread that moved to another CPU would seem to sleep.
  bool needs_every_cpu() const override { return true; }
  bool watches_board(size_t attr) const override {
    return attr == kSwitchAttr ? access_.sees_every_switch : attr >= kFirstWakerAttr;
  }
  bool is_expendable(size_t attr) const override {
    return attr == kStackAttr || is_on_demand(attr);
  }
  bool is_on_demand(size_t attr) const override {
    return attr == kOwnStackAttr || attr == kWakerStackAttr;
  }
  void lend(size_t attr, const OpenForThread& open) override {
    if (attr == kOwnStackAttr) quiet_.emplace(open);
    if (attr == kWakerStackAttr && wakers_) wakers_->lend(open);
  }
  void on_opened(size_t attr, int event) override {
    if (attr == kStackAttr) stack_events_.push_back(event);
    if (attr >= kFirstWakerAttr) Wakers::on_opened(waker_attr(attr), event);
  }

  void start(std::span<const target::ProcessSnapshot> processes,
             perf::TracerOutput& output) override {
    writer_ = &output.writer();
    last_tick_ns_ = writer_->time_ns();
    for (const target::ProcessSnapshot& process : processes) {
      for (const auto& [tid, name] : process.thread_names) {
        on_target_thread(tid);
        accounting_.on_found(
            {static_cast<uint32_t>(process.pid), static_cast<uint32_t>(tid), 0, last_tick_ns_});
      }
    }
    if (wakers_) wakers_->stack_events().update();
    poll_threads(kLookingAtStartNs, output);
  }

  void on_sample(size_t attr, wire::Sample& sample, uint64_t time_ns,
                 perf::TracerOutput& output) override {
    if (!quiet_) return;
    // A switch happens in the kernel, so this one never filled in the registers.
    if (!sample.in_kernel()) return give_up_stacks();
    held_.on_copy(sample.tid(), time_ns);
    // A quiet thread has two events, and some kernels give both samples the id of one.
    if (accounting_.has_next_stack(sample.tid())) return;
    const bool is_own = attr == kOwnStackAttr || quiet_->has_events(sample.tid());
    uint64_t& left = is_own ? own_budget_ : budget_;
    const bool may_write = left != 0;
    if (!may_write) {
      held_.hold(sample);
    } else if (--left == 0 && !is_own) {
      quiet_->on_thinning();
    }
    if (budget_ == 0 && !held_.wants_more()) enable_stacks(false);
    if (!may_write || sample.tid() == 0 || !is_recorded(sample.cpu())) return;
    ++stacks_taken_;
    accounting_.on_stack(sample.tid(), write_stack(sample, output));
  }

  void on_board_sample(size_t attr, const perf::RingRecord& record,
                       perf::TracerOutput& output) override {
    write_held_stacks(record.time_ns, output);
    if (wakers_ && attr >= kFirstWakerAttr) wakers_->on_sample(waker_attr(attr), record, output);
  }

  void on_outside_record(const perf::RingRecord& record) override {
    names_.on_outside_record(record);
  }

  void on_record(const perf::RingRecord& record, perf::TracerOutput& output) override {
    if (record.type == PERF_RECORD_LOST) held_.on_loss();
    write_held_stacks(record.time_ns, output);
    account_for(record);
    write_spans(output);
  }

  uint64_t read_again_within_ns() const override {
    const bool is_watching =
        ticks_ < kTicksWatchedAtFirst ||
        last_tick_ns_ < accounting_.last_brief_stackless_sleep_ns() + kKeepWatchingNs;
    return is_watching ? kWatchIntervalNs : UINT64_MAX;
  }

  void on_caught_up(uint64_t time_ns, perf::TracerOutput& output) override {
    if (wakers_) wakers_->stack_events().update();
    write_held_stacks(time_ns, output);
    bool is_overdue = false;
    const auto may_look = [&](bool overdue) {
      is_overdue = overdue;
      return looks_paid_until_ns_[overdue] < time_ns + kLookingBurstNs;
    };
    accounting_.watch_sleepers(time_ns, may_look, [&](uint32_t pid, uint32_t tid) {
      const uint64_t before_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
      const ProcThreadState proc_state = look(pid, tid, output);
      const uint64_t took_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
      uint64_t& paid_ns = looks_paid_until_ns_[is_overdue];
      paid_ns = std::max(paid_ns, time_ns) +
                took_ns * (is_overdue ? kOverdueLookingRest : kUsualLookingRest);
      return proc_state;
    });
  }

  void tick(uint64_t time_ns, perf::TracerOutput& output) override {
    // One tick behind, because a full ring reports its loss only after it has been read.
    accounting_.report(last_tick_ns_, ticks_++ % kTicksPerFullReport == 0);
    write_spans(output);
    if (recurring_) {
      recurring_->sweep(writer_->cuts(), std::bind_front(&OffCpuAccounting::follows, &accounting_));
    }
    poll_threads(kLookingPerTickNs, output);
    const uint64_t passed_ns = time_ns - std::exchange(last_tick_ns_, time_ns);
    if (wakers_) wakers_->tick(time_ns);
    if (!quiet_ || !kernel_gives_stacks_) return;
    quiet_->tick();
    held_.tick(passed_ns);
    for (uint64_t* saved : {&budget_, &own_budget_}) {
      *saved =
          std::min(*saved + passed_ns * kStacksPerSecond / base::kNsPerSecond, kMostSavedStacks);
    }
    enable_stacks(budget_ != 0 || held_.wants_more());
  }

  void on_hidden_loss(uint64_t time_ns) override {
    uint64_t from_ns = time_ns;
    for (const auto& [cpu, last_ns] : last_record_ns_) from_ns = std::min(from_ns, last_ns);
    accounting_.on_loss(from_ns, time_ns);
    held_.on_loss();
    if (wakers_) wakers_->stack_events().on_cpu_online();
  }

  void finish(uint64_t time_ns, perf::TracerOutput& output) override {
    accounting_.finish(time_ns);
    write_spans(output);
    // A few go missing at the edges of any recording.
    const bool is_thinned = stacks_taken_ + switches_ / 100 + 10 < switches_;
    if (!is_thinned || stack_events_.empty() || !kernel_gives_stacks_) return;
    writer_->add_notice({"waits-thinned", "to limit overhead, stacks were taken at " +
                                              std::to_string(stacks_taken_) + " of " +
                                              std::to_string(switches_) +
                                              " switches; every wait was timed"});
  }

 private:
  bool is_recorded(uint32_t cpu) const { return std::ranges::find(cpus_, cpu) != cpus_.end(); }

  void on_target_thread(uint32_t tid) {
    if (wakers_) wakers_->stack_events().on_target_thread(tid);
  }

  std::optional<Task> if_known(Task task) const {
    if (task.tid == 0 && !access_.knows_idle_task) return std::nullopt;
    return task;
  }

  void account_for(const perf::RingRecord& record) {
    const perf::RecordOrigin origin = perf::parse_origin(record);
    const ThreadMoment at{origin.pid, origin.tid, origin.cpu, record.time_ns};
    // The other kinds have rings of their own, and go on arriving while switches are lost.
    uint64_t& last_ns = last_record_ns_.try_emplace(at.cpu, at.time_ns).first->second;
    switch (record.type) {
      case PERF_RECORD_SWITCH:
      case PERF_RECORD_SWITCH_CPU_WIDE:
        last_ns = at.time_ns;
        return on_switch(record, at);
      case PERF_RECORD_FORK: {
        const wire::Fork child = perf::parse_fork(record);
        if (child.tid() == 0) return;
        on_target_thread(child.tid());
        return accounting_.on_birth({child.pid(), child.tid(), at.cpu, at.time_ns});
      }
      case PERF_RECORD_EXIT:
        if (quiet_) quiet_->on_exit(at.tid);
        return accounting_.on_exit(at);
      case PERF_RECORD_COMM:
        if ((record.misc & PERF_RECORD_MISC_COMM_EXEC) == 0 || at.tid == 0) return;
        on_target_thread(at.tid);
        return accounting_.on_exec(at);
      case PERF_RECORD_LOST:
        return accounting_.on_loss(std::exchange(last_ns, at.time_ns), at.time_ns);
      default:
        return;
    }
  }

  void on_switch(const perf::RingRecord& record, const ThreadMoment& at) {
    const bool is_cpu_wide = record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    const bool is_target = !is_cpu_wide || names_.is_target(at.pid);
    const std::optional<Task> task = if_known({at.pid, at.tid});
    CpuHistory& history = accounting_.history();
    if ((record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
      if (is_target) accounting_.on_switch_in(at);
      held_.on_switch_in(at.tid);
      return history.begin_turn(at.cpu, at.time_ns, task);
    }
    std::optional<Task> next;
    if (is_cpu_wide) {
      const perf::RecordOrigin other = perf::parse_switch_partner(record);
      next = if_known({other.pid, other.tid});
      if (task) history.name_turn(at.cpu, *task);
    }
    history.begin_turn(at.cpu, at.time_ns, next);
    if (!is_target) return;
    if (at.tid != 0) held_.on_switch_out(at.tid, at.time_ns);
    if (at.tid != 0 && is_recorded(at.cpu)) {
      ++switches_;
      if (quiet_) quiet_->on_switch(at.tid);
    }
    accounting_.on_switch_out(at, (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0);
  }

  void take_spans(wire::OffCpu& spans) {
    unwritten_.emplace_back().mutable_off_cpu()->Swap(&spans);
  }

  void write_spans(perf::TracerOutput& output) {
    for (wire::Record& record : unwritten_) {
      if (recurring_) {
        recurring_->write_those_needed(record.off_cpu(), writer_->cuts(),
                                       [&](wire::Sample& sample) { output.write_sample(sample); });
      }
      writer_->add(record);
    }
    unwritten_.clear();
  }

  uint64_t write_stack(wire::Sample& sample, perf::TracerOutput& output) {
    sample.mutable_wait_stack()->set_id(++last_stack_id_);
    if (recurring_) recurring_->add(sample, output.writer().cuts());
    output.write_sample(sample);
    return last_stack_id_;
  }

  void write_held_stacks(uint64_t time_ns, perf::TracerOutput& output) {
    held_.write_those_missed(accounting_, time_ns,
                             [this, &output](wire::Sample& sample) -> uint64_t {
                               if (own_budget_ == 0 || !is_recorded(sample.cpu())) return 0;
                               --own_budget_;
                               ++stacks_taken_;
                               return write_stack(sample, output);
                             });
  }

  // Unlike a change of period, this reaches the events that threads have inherited.
  void enable_stacks(bool enabled) {
    if (std::exchange(stacks_enabled_, enabled) == enabled) return;
    for (const int event : stack_events_) {
      ::ioctl(event, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
  }

  void give_up_stacks() {
    if (!std::exchange(kernel_gives_stacks_, false)) return;
    enable_stacks(false);
    writer_->add_notice(
        {"no-switch-stacks",
         "this kernel gives no stack at a switch (RISC-V needs Linux commit 9a7e8ec); every wait "
         "is timed, but stacks come only from /proc, for sleeps of some milliseconds"});
  }

  ProcThreadState look(uint32_t pid, uint32_t tid, perf::TracerOutput& output) {
    ProcThreadState proc_state = read_proc_thread_state(pid, tid);
    wire::Sample sample;
    const bool has_stack = proc_state.state == ProcThreadState::State::kAsleep &&
                           read_sleeping_stack(pid, tid, base_.sample_stack_user, sample);
    proc_state.time_ns = os::now_ns();
    if (has_stack) proc_state.stack_id = write_stack(sample, output);
    return proc_state;
  }

  void poll_threads(uint64_t budget_ns, perf::TracerOutput& output) {
    const uint64_t time_ns = os::now_ns();
    accounting_.poll_threads(time_ns, time_ns + budget_ns,
                             [&](uint32_t pid, uint32_t tid) { return look(pid, tid, output); });
  }

  perf_event_attr base_;
  std::vector<uint32_t> cpus_;
  SchedulerAccess access_;
  ThreadNames names_;
  OffCpuAccounting accounting_;
  HeldStacks held_;
  std::optional<Wakers> wakers_;
  std::optional<RecurringStacks> recurring_;
  std::vector<wire::Record> unwritten_;
  output::RecordWriter* writer_ = nullptr;
  std::vector<int> stack_events_;
  std::optional<QuietThreads> quiet_;            // If stacks are permitted.
  std::map<uint32_t, uint64_t> last_record_ns_;  // By CPU.
  bool kernel_gives_stacks_ = true;
  bool stacks_enabled_ = true;
  uint64_t budget_ = kMostSavedStacks;
  uint64_t own_budget_ = kMostSavedStacks;
  std::array<uint64_t, 2> looks_paid_until_ns_{};  // At usual sleeps, and at overdue ones.
  uint64_t last_stack_id_ = 0;
  uint64_t last_tick_ns_ = 0;
  uint64_t ticks_ = 0;
  uint64_t switches_ = 0;
  uint64_t stacks_taken_ = 0;
};

}  // namespace

std::unique_ptr<perf::Tracer> make_off_cpu_tracer(const perf::TracerContext& context) {
  perf::EventPlan& plan = context.plan;
  // Some kernels give the samples of two software events of one kind the same id.
  for (const perf::EventSource& source : plan.sources) {
    if (source.attr.type == PERF_TYPE_SOFTWARE &&
        source.attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES) {
      throw base::Error(
          "--off-cpu samples context switches itself; record -e context-switches separately");
    }
  }
  if (plan.base.exclude_kernel) {
    plan.notices.push_back(
        {"no-switch-stacks",
         "stacks at a switch are not permitted; every wait is timed, but stacks "
         "come only from /proc, for sleeps of some milliseconds; run flameagent as "
         "root, or run `sysctl -w kernel.perf_event_paranoid=1`"});
  }
  return std::make_unique<OffCpuTracer>(context, find_scheduler_access(plan, context.kernel));
}

}  // namespace flame::agent::off_cpu
