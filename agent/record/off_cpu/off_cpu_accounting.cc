#include "agent/record/off_cpu/off_cpu_accounting.h"

#include <algorithm>
#include <map>
#include <utility>

#include "agent/os/system.h"

namespace flame::agent::off_cpu {
namespace {

constexpr auto kUnknown = wire::OffCpu::STATE_UNKNOWN;
constexpr auto kRunning = wire::OffCpu::STATE_RUNNING;
constexpr auto kSleeping = wire::OffCpu::STATE_SLEEPING;
constexpr auto kPreempted = wire::OffCpu::STATE_PREEMPTED;
constexpr auto kRunnable = wire::OffCpu::STATE_RUNNABLE;

// In one report, of all threads together.
constexpr size_t kRoomForSpans = 8192;
constexpr size_t kMostRunQueueReads = 256;
// A wait gets its cause in full if it is this long, or if it stands out and is not trivial.
constexpr uint64_t kMatteringWaitNs = base::kNsPerMs;
constexpr uint64_t kTrivialWaitNs = 20 * base::kNsPerUs;
// Where wake-ups are not recorded, sleeps this long are too few for their causes to cost much.
constexpr uint64_t kRareSleepNs = 50 * base::kNsPerMs;
constexpr size_t kMostQueues = 8;
// A waker may come this long before the thread has finished leaving its CPU.
constexpr uint64_t kLongestLeavingNs = base::kNsPerMs;
// A younger sleep is likely to end during the look, and an older one is left to poll_threads.
constexpr uint64_t kYoungestWatchedNs = 2 * base::kNsPerMs;
constexpr uint64_t kOldestWatchedNs = 250 * base::kNsPerMs;
// So that one thread's loop does not use up the looks of the others.
constexpr uint64_t kBetweenUsualLooksNs = 100 * base::kNsPerMs;
// Long enough for a running thread's CPU time, which is in hundredths of a second, to grow.
constexpr uint64_t kBetweenLooksNs = 100 * base::kNsPerMs;
constexpr uint64_t kRememberExitNs = 60 * base::kNsPerSecond;

bool is_queued(wire::OffCpu::State state) {
  return state == kRunnable || state == kPreempted;
}

bool wait_matters(const SpanList::Added& wait, uint64_t length_ns,
                  uint64_t always_from_ns = kMatteringWaitNs) {
  return wait.listed != nullptr && length_ns >= (wait.stands_out ? kTrivialWaitNs : always_from_ns);
}

}  // namespace

OffCpuAccounting::OffCpuAccounting(Setup setup) : setup_(std::move(setup)), room_(kRoomForSpans) {}

bool OffCpuAccounting::follows(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && !found->second.exited;
}

bool OffCpuAccounting::is_asleep(uint32_t tid) const {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return false;
  const Thread& thread = found->second;
  const bool seems_asleep =
      thread.unconfirmed && thread.unconfirmed->state == ProcThreadState::State::kAsleep;
  return thread.state == kSleeping || (thread.state == kUnknown && seems_asleep);
}

OffCpuAccounting::Thread& OffCpuAccounting::begin(const ThreadMoment& at, State state) {
  Thread& thread = threads_[at.tid];
  send(at.tid, thread);
  return thread = {.pid = at.pid,
                   .cpu = at.cpu,
                   .state = state,
                   .state_began_ns = at.time_ns,
                   .reported_ns = at.time_ns,
                   .accounted_ns = at.time_ns,
                   .queues = {{at.cpu, at.time_ns}}};
}

// Call for each record about the thread, which spoils a look that ended after it.
void OffCpuAccounting::catch_up(Thread& thread, uint64_t time_ns) {
  confirm_proc_state(thread, time_ns);
  thread.unconfirmed.reset();
}

OffCpuAccounting::Thread* OffCpuAccounting::living(const ThreadMoment& at) {
  // The idle task, and one so far gone that it has no id.
  if (at.tid == 0 || at.tid == UINT32_MAX) return nullptr;
  const auto found = threads_.find(at.tid);
  Thread& thread = found == threads_.end() ? begin(at, kUnknown) : found->second;
  catch_up(thread, at.time_ns);
  return thread.exited ? nullptr : &thread;
}

void OffCpuAccounting::on_found(const ThreadMoment& at) {
  Thread& thread = begin(at, kUnknown);
  if (setup_.read_run_queue_ns) thread.run_queue_ns = setup_.read_run_queue_ns({at.pid, at.tid});
}

void OffCpuAccounting::on_birth(const ThreadMoment& at) {
  begin(at, kRunnable).run_queue_ns = 0;
}

// All threads have exited except the caller, which has taken the main thread's id.
void OffCpuAccounting::on_exec(const ThreadMoment& at) {
  std::optional<uint64_t> run_queue_ns = 0;
  for (auto& [tid, thread] : threads_) {
    if (thread.pid != at.pid) continue;
    on_exit({at.pid, tid, at.cpu, at.time_ns});
    if (tid == at.tid) run_queue_ns = thread.run_queue_ns;
  }
  begin(at, kRunning).run_queue_ns = run_queue_ns;
}

void OffCpuAccounting::on_exit(const ThreadMoment& at) {
  Thread* thread = living(at);
  if (!thread) return;
  const bool was_running = thread->state == kRunning || thread->state == kUnknown;
  thread->state = was_running ? kRunning : kUnknown;
  thread->cpu = at.cpu;
  change(*thread, kUnknown, at.time_ns);
  send(at.tid, *thread);
  thread->spans = {};
  thread->exited = true;
}

void OffCpuAccounting::on_stack(uint32_t tid, uint64_t stack_id) {
  const auto found = threads_.find(tid);
  if (found != threads_.end()) found->second.next_stack_id = stack_id;
}

bool OffCpuAccounting::has_next_stack(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && found->second.next_stack_id != 0;
}

bool OffCpuAccounting::misses_stack(uint32_t tid, uint64_t time_ns) const {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return false;
  const Thread& thread = found->second;
  const bool has_stack = thread.stack.id != 0 && !thread.stack.is_borrowed && !thread.looked_at;
  const uint64_t age_ns = time_ns - std::min(time_ns, thread.state_began_ns);
  if (!is_wait(thread.state) || has_stack || age_ns < kMatteringWaitNs) return false;
  return age_ns >= kLongWaitNs ||
         (thread.state == kSleeping && thread.spans.is_overdue_sleep(age_ns));
}

void OffCpuAccounting::on_late_stack(uint32_t tid, uint64_t stack_id) {
  Thread& thread = threads_.at(tid);
  thread.stack = {stack_id};
  thread.unconfirmed.reset();  // What /proc gave is poorer.
  thread.looked_at = false;
}

void OffCpuAccounting::on_switch_out(const ThreadMoment& at, bool preempted) {
  Thread* thread = living(at);
  if (!thread) return;
  const uint64_t stack_id = std::exchange(thread->next_stack_id, 0);
  const bool was_off = is_wait(thread->state);
  // On one CPU a loss would have been announced first, so this is a thread with two events.
  if (was_off && thread->cpu == at.cpu) return;
  thread->state = was_off ? kUnknown : kRunning;
  thread->cpu = at.cpu;
  change(*thread, preempted ? kPreempted : kSleeping, at.time_ns);
  thread->stack = {stack_id};
  thread->queues.assign(1, {at.cpu, at.time_ns});
  if (!preempted && stack_id == 0 && !std::exchange(thread->is_watched, true)) {
    watched_.push_back(at.tid);
  }
}

void OffCpuAccounting::on_switch_in(const ThreadMoment& at) {
  Thread* thread = living(at);
  if (!thread) return;
  if (thread->state == kRunning) {
    if (thread->cpu == at.cpu) return;
    thread->state = kUnknown;
  } else if (thread->state == kUnknown && thread->woken_early_ns > thread->state_began_ns) {
    change(*thread, kRunnable, thread->woken_early_ns);
    thread->queues.assign(1, {at.cpu, thread->state_began_ns});
  } else if (thread->state == kUnknown && thread->seen_runnable) {
    thread->state = kPreempted;
  } else if (thread->state == kSleeping && thread->woken_early_ns != 0 &&
             thread->woken_early_ns + kLongestLeavingNs > thread->state_began_ns) {
    thread->state = kRunnable;
  }
  const State state = thread->state;
  const uint64_t began_ns = thread->state_began_ns;
  const SpanList::Added wait = change(*thread, kRunning, at.time_ns);
  const uint64_t length_ns = thread->state_began_ns - began_ns;
  if (is_queued(state) && wait_matters(wait, length_ns)) {
    // With no record of migrations, a preempted thread is taken to have waited where it left.
    if (setup_.has_wakeups || state == kRunnable) thread->queues.back().cpu = at.cpu;
    name_what_ran(history_.ran_during(at.tid, thread->queues, at.time_ns), *wait.listed);
  } else if (state == kSleeping && !setup_.has_wakeups &&
             wait_matters(wait, length_ns, kRareSleepNs)) {
    name_what_ran(history_.ran_up_to(at.tid, {at.cpu, began_ns}, at.time_ns), *wait.listed);
  }
  thread->cpu = at.cpu;
  thread->next_stack_id = 0;
  thread->woken_early_ns = 0;
  thread->has_run = true;
}

OffCpuAccounting::Sleep OffCpuAccounting::on_wakeup(uint32_t tid, wire::Waker::Kind kind,
                                                    uint64_t time_ns) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return {};
  Thread& thread = found->second;
  catch_up(thread, time_ns);
  if (thread.exited) return {};
  if (thread.state == kSleeping) {
    const uint64_t began_ns = thread.state_began_ns;
    const SpanList::Added sleep = change(thread, kRunnable, time_ns, kind);
    thread.stack = sleep.stack;
    thread.queues.assign(1, {thread.cpu, thread.state_began_ns});
    if (sleep.listed != nullptr && sleep.listed->state() == kSleeping) {
      thread.last_sleep = {sleep.listed, began_ns,
                           wait_matters(sleep, thread.state_began_ns - began_ns)};
    }
  } else if (!is_queued(thread.state)) {
    thread.woken_early_ns = time_ns;
  }
  return thread.last_sleep;
}

void OffCpuAccounting::on_migration(uint32_t tid, uint32_t cpu, uint64_t time_ns) {
  const auto found = threads_.find(tid);
  if (found == threads_.end() || !is_queued(found->second.state)) return;
  std::vector<CpuHistory::Stay>& queues = found->second.queues;
  if (queues.size() == kMostQueues) queues.erase(queues.begin());
  queues.push_back({cpu, std::max(time_ns, queues.back().since_ns)});
}

void OffCpuAccounting::name_what_ran(const std::vector<CpuHistory::Share>& shares,
                                     wire::OffCpu::Span& span) const {
  if (!is_wait(span.state())) return;  // It waited elsewhere.
  for (const CpuHistory::Share& share : shares) {
    wire::RanInstead& other = *span.add_ran_instead();
    setup_.describe(share.task, *other.mutable_thread());
    other.set_duration_ns(share.duration_ns);
  }
}

void OffCpuAccounting::on_loss(uint64_t from_ns, uint64_t to_ns) {
  history_.forget(to_ns);
  for (auto& [tid, thread] : threads_) {
    if (thread.exited) continue;
    catch_up(thread, from_ns);
    thread.woken_early_ns = 0;
    thread.next_stack_id = 0;
    thread.spans.add_part(take_span(thread, from_ns));
    thread.state = kUnknown;
    change(thread, kUnknown, to_ns);
    thread.queues.assign(1, {thread.cpu, to_ns});
  }
}

void OffCpuAccounting::confirm_proc_state(Thread& thread, uint64_t time_ns) {
  if (!thread.unconfirmed || thread.unconfirmed->time_ns > time_ns) return;
  const ProcThreadState proc_state = *thread.unconfirmed;
  thread.unconfirmed.reset();
  thread.looked_at = true;
  if (proc_state.state == ProcThreadState::State::kAsleep) thread.stack = {proc_state.stack_id};
  if (thread.state != kUnknown) return;

  thread.cpu = thread.queues.back().cpu = proc_state.cpu;
  if (proc_state.state == ProcThreadState::State::kGone) {
    thread.exited = true;
  } else if (proc_state.state == ProcThreadState::State::kAsleep) {
    thread.state = kSleeping;
  } else if (!thread.seen_runnable) {
    thread.seen_runnable = proc_state;
  } else {
    thread.state = proc_state.cpu_ticks > thread.seen_runnable->cpu_ticks ? kRunning : kPreempted;
  }
}

bool OffCpuAccounting::needs_look(const Thread& thread) {
  if (thread.exited) return false;
  return thread.state == kUnknown ||
         (thread.state == kSleeping && thread.stack.id == 0 && !thread.looked_at);
}

void OffCpuAccounting::poll_threads(uint64_t time_ns, uint64_t deadline_ns, const Look& look) {
  // Longest first, so that busy threads cannot starve a long wait.
  std::multimap<uint64_t, uint32_t> tids;
  for (const auto& [tid, thread] : threads_) {
    const bool too_soon = thread.state == kUnknown && thread.seen_runnable &&
                          time_ns < thread.seen_runnable->time_ns + kBetweenLooksNs;
    if (needs_look(thread) && !thread.unconfirmed && !too_soon) {
      tids.emplace(thread.state_began_ns, tid);
    }
  }
  for (const auto& [began_ns, tid] : tids) {
    Thread& thread = threads_[tid];
    thread.unconfirmed = look(thread.pid, tid);
    if (thread.unconfirmed->time_ns > deadline_ns) return;
  }
}

void OffCpuAccounting::watch_sleepers(uint64_t time_ns, const std::function<bool(bool)>& may_look,
                                      const Look& look) {
  std::erase_if(watched_, [&](uint32_t tid) {
    const auto found = threads_.find(tid);
    if (found == threads_.end()) return true;
    Thread& thread = found->second;
    const uint64_t age_ns = time_ns - std::min(time_ns, thread.state_began_ns);
    if (thread.state == kSleeping && needs_look(thread) && !thread.unconfirmed &&
        age_ns < kOldestWatchedNs) {
      if (age_ns < kYoungestWatchedNs) return false;
      const bool is_overdue = thread.spans.is_overdue_sleep(age_ns);
      if ((!is_overdue && time_ns < thread.next_usual_look_ns) || !may_look(is_overdue))
        return false;
      thread.next_usual_look_ns = time_ns + kBetweenUsualLooksNs;
      thread.unconfirmed = look(thread.pid, tid);
    }
    thread.is_watched = false;
    return true;
  });
}

SpanList::Span OffCpuAccounting::take_span(Thread& thread, uint64_t time_ns) const {
  const uint64_t duration_ns = time_ns - std::min(time_ns, thread.accounted_ns);
  thread.accounted_ns += duration_ns;
  if (thread.state == kUnknown) return {kUnknown, duration_ns, thread.cpu};
  if (std::ranges::find(setup_.cpus, thread.cpu) == setup_.cpus.end()) {
    return {wire::OffCpu::STATE_ELSEWHERE, duration_ns, thread.cpu};
  }
  return {thread.state, duration_ns, thread.cpu, thread.stack};
}

SpanList::Added OffCpuAccounting::change(Thread& thread, State state, uint64_t time_ns,
                                         std::optional<wire::Waker::Kind> woken_by) {
  SpanList::Span span = take_span(thread, time_ns);
  span.woken_by = woken_by;
  const uint64_t whole_ns = thread.accounted_ns - thread.state_began_ns;
  if (span.state == kSleeping && (span.stack.id == 0 || thread.looked_at) &&
      whole_ns < kOldestWatchedNs) {
    last_brief_stackless_sleep_ns_ = time_ns;
  }
  const SpanList::Added added = thread.spans.add_end(span, whole_ns, room_);
  thread.state = state;
  thread.state_began_ns = thread.accounted_ns;
  thread.stack = {};
  thread.last_sleep = {};
  thread.looked_at = false;
  thread.seen_runnable.reset();
  return added;
}

// The kernel adds to its count when the thread gets a CPU, and discards it when the thread is gone.
uint64_t OffCpuAccounting::take_run_queue_ns(uint32_t tid, Thread& thread) {
  if (!setup_.read_run_queue_ns || !thread.has_run || run_queue_reads_ >= kMostRunQueueReads) {
    return 0;
  }
  ++run_queue_reads_;
  thread.has_run = false;
  const std::optional<uint64_t> total_ns = setup_.read_run_queue_ns({thread.pid, tid});
  if (!total_ns) return 0;
  const uint64_t before_ns = std::exchange(thread.run_queue_ns, total_ns).value_or(*total_ns);
  return *total_ns - std::min(*total_ns, before_ns);
}

void OffCpuAccounting::send(uint32_t tid, Thread& thread) {
  if (thread.spans.empty()) return;
  wire::OffCpu message;
  message.set_pid(thread.pid);
  message.set_tid(tid);
  message.set_start_ns(std::exchange(thread.reported_ns, thread.accounted_ns));
  message.set_has_wakeups(setup_.has_wakeups);
  message.set_run_queue_ns(take_run_queue_ns(tid, thread));
  thread.spans.move_to(message);
  thread.last_sleep = {};
  setup_.report(message);
}

void OffCpuAccounting::report(uint64_t time_ns, bool all) {
  for (auto& [tid, thread] : threads_) {
    confirm_proc_state(thread, time_ns);
    if (!all && thread.spans.empty()) continue;
    if (!thread.exited && !needs_look(thread)) thread.spans.add_part(take_span(thread, time_ns));
    send(tid, thread);
  }
  std::erase_if(threads_, [&](const auto& entry) {
    return entry.second.exited && entry.second.accounted_ns + kRememberExitNs < time_ns;
  });
  room_ = kRoomForSpans;
  run_queue_reads_ = 0;
  history_.allow_more_work();
}

void OffCpuAccounting::finish(uint64_t time_ns) {
  for (auto& [tid, thread] : threads_) {
    confirm_proc_state(thread, time_ns);
    if (thread.state == kUnknown && thread.seen_runnable) thread.state = kRunning;
    wire::OffCpu::Span* last =
        thread.exited ? nullptr : thread.spans.add_part(take_span(thread, time_ns));
    if (last != nullptr && is_queued(thread.state)) {
      name_what_ran(history_.ran_during(tid, thread.queues, time_ns), *last);
    }
    run_queue_reads_ = 0;  // There is no later chance.
    send(tid, thread);
  }
}

}  // namespace flame::agent::off_cpu
