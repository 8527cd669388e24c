#include "agent/record/off_cpu/off_cpu_accounting.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "agent/os/system.h"

namespace flame::agent::off_cpu {
namespace {

constexpr auto kUnknown = wire::OffCpu::STATE_UNKNOWN;
constexpr auto kRunning = wire::OffCpu::STATE_RUNNING;
constexpr auto kSleeping = wire::OffCpu::STATE_SLEEPING;
constexpr auto kPreempted = wire::OffCpu::STATE_PREEMPTED;

// Past this many in one report, short spans with no stack of their own are added up.
constexpr size_t kSeparateSpans = 64;
constexpr uint64_t kLongSpanNs = 10 * base::kNsPerMs;
constexpr size_t kRecentStacks = 16;
// Sums are cut into pieces of about this length.
constexpr uint64_t kPieceNs = base::kNsPerMs;
constexpr uint64_t kMostPieces = 128;
// Long enough for a running thread's CPU time, which is in hundredths of a second, to grow.
constexpr uint64_t kBetweenLooksNs = 100 * base::kNsPerMs;
constexpr uint64_t kRememberExitNs = 60 * base::kNsPerSecond;

}  // namespace

void SpanList::add_part(const Span& span) {
  if (span.duration_ns >= kLongSpanNs) empty_pools();  // So that it keeps its place in time.
  if (span.duration_ns != 0) spans_.push_back(span);
}

void SpanList::add_end(Span span, uint64_t whole_ns) {
  Kind& kind = kinds_[{span.state, std::bit_width(whole_ns)}];
  std::vector<uint64_t>& stacks = kind.recent_stacks;
  if (span.stack_id != 0) {
    if (stacks.size() < kRecentStacks) stacks.emplace_back();
    stacks[kind.seen++ % kRecentStacks] = span.stack_id;
  } else if (spans_.size() >= kSeparateSpans && span.duration_ns < kLongSpanNs) {
    kind.pooled_ns += span.duration_ns;
    kind.cpu = span.cpu;
    return;
  } else if (!stacks.empty()) {
    span.stack_id = stacks[kind.lent++ % stacks.size()];
    span.estimated = true;
  }
  add_part(span);
}

// Each sum is spread evenly among the others, or steady work would look like bursts on a timeline.
void SpanList::empty_pools() {
  std::multimap<double, Span> by_place;
  for (auto& [key, kind] : kinds_) {
    const std::vector<uint64_t>& stacks = kind.recent_stacks;
    const uint64_t choices = std::max<size_t>(stacks.size(), 1);
    const uint64_t pieces =
        choices * std::max<uint64_t>(std::min(kind.pooled_ns / kPieceNs, kMostPieces) / choices, 1);
    for (uint64_t piece = 0; kind.pooled_ns != 0; ++piece) {
      const uint64_t share_ns = kind.pooled_ns / (pieces - piece);
      kind.pooled_ns -= share_ns;
      by_place.emplace((static_cast<double>(piece) + 0.5) / static_cast<double>(pieces),
                       Span{key.first, share_ns, kind.cpu,
                            stacks.empty() ? 0 : stacks[piece % choices], !stacks.empty()});
    }
  }
  for (const auto& [place, span] : by_place) spans_.push_back(span);
}

std::vector<SpanList::Span> SpanList::take() {
  empty_pools();
  return std::exchange(spans_, {});
}

OffCpuAccounting::Thread& OffCpuAccounting::begin(const ThreadMoment& at, State state) {
  Thread& thread = threads_[at.tid];
  send(at.tid, thread);
  return thread = {.pid = at.pid,
                   .cpu = at.cpu,
                   .state = state,
                   .state_began_ns = at.time_ns,
                   .reported_ns = at.time_ns,
                   .accounted_ns = at.time_ns};
}

OffCpuAccounting::Thread* OffCpuAccounting::living(const ThreadMoment& at) {
  // The idle task, and one so far gone that it has no id.
  if (at.tid == 0 || at.tid == UINT32_MAX) return nullptr;
  const auto found = threads_.find(at.tid);
  Thread& thread = found == threads_.end() ? begin(at, kUnknown) : found->second;
  confirm_proc_state(thread, at.time_ns);
  thread.unconfirmed.reset();
  return thread.exited ? nullptr : &thread;
}

void OffCpuAccounting::on_found(const ThreadMoment& at) {
  begin(at, kUnknown);
}

void OffCpuAccounting::on_birth(const ThreadMoment& at) {
  begin(at, kPreempted);
}

// All threads have exited except the caller, which has taken the main thread's id.
void OffCpuAccounting::on_exec(const ThreadMoment& at) {
  for (auto& [tid, thread] : threads_) {
    if (thread.pid != at.pid || thread.exited) continue;
    on_exit({at.pid, tid, at.cpu, at.time_ns});
  }
  begin(at, kRunning);
}

void OffCpuAccounting::on_exit(const ThreadMoment& at) {
  Thread* thread = living(at);
  if (!thread) return;
  const bool was_running = thread->state == kRunning || thread->state == kUnknown;
  thread->state = was_running ? kRunning : kUnknown;
  thread->cpu = at.cpu;
  change(*thread, kUnknown, at.time_ns);
  send(at.tid, *thread);
  thread->spans.forget_stacks();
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

void OffCpuAccounting::on_switch_out(const ThreadMoment& at, bool preempted) {
  Thread* thread = living(at);
  if (!thread) return;
  const uint64_t stack_id = std::exchange(thread->next_stack_id, 0);
  const bool was_off = thread->state == kSleeping || thread->state == kPreempted;
  // On one CPU a loss would have been announced first, so this is a thread with two events.
  if (was_off && thread->cpu == at.cpu) return;
  thread->state = was_off ? kUnknown : kRunning;
  thread->cpu = at.cpu;
  change(*thread, preempted ? kPreempted : kSleeping, at.time_ns);
  thread->stack_id = stack_id;
}

void OffCpuAccounting::on_switch_in(const ThreadMoment& at) {
  Thread* thread = living(at);
  if (!thread) return;
  if (thread->state == kRunning) {
    if (thread->cpu == at.cpu) return;
    thread->state = kUnknown;
  } else if (thread->state == kUnknown && thread->seen_runnable) {
    thread->state = kPreempted;
  }
  change(*thread, kRunning, at.time_ns);
  thread->cpu = at.cpu;
  thread->next_stack_id = 0;
}

void OffCpuAccounting::on_loss(uint64_t from_ns, uint64_t to_ns) {
  for (auto& [tid, thread] : threads_) {
    if (thread.exited) continue;
    confirm_proc_state(thread, from_ns);
    thread.unconfirmed.reset();
    thread.next_stack_id = 0;
    thread.spans.add_part(take_span(thread, from_ns));
    thread.state = kUnknown;
    change(thread, kUnknown, to_ns);
  }
}

void OffCpuAccounting::confirm_proc_state(Thread& thread, uint64_t time_ns) {
  if (!thread.unconfirmed || thread.unconfirmed->time_ns > time_ns) return;
  const ProcThreadState proc_state = *thread.unconfirmed;
  thread.unconfirmed.reset();
  thread.looked_at = true;
  if (proc_state.state == ProcThreadState::State::kAsleep) thread.stack_id = proc_state.stack_id;
  if (thread.state != kUnknown) return;

  thread.cpu = proc_state.cpu;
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
         (thread.state == kSleeping && thread.stack_id == 0 && !thread.looked_at);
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

SpanList::Span OffCpuAccounting::take_span(Thread& thread, uint64_t time_ns) const {
  const uint64_t duration_ns = time_ns - std::min(time_ns, thread.accounted_ns);
  thread.accounted_ns += duration_ns;
  if (thread.state == kUnknown) return {kUnknown, duration_ns, thread.cpu};
  if (std::ranges::find(cpus_, thread.cpu) == cpus_.end()) {
    return {wire::OffCpu::STATE_ELSEWHERE, duration_ns, thread.cpu};
  }
  return {thread.state, duration_ns, thread.cpu, thread.stack_id};
}

void OffCpuAccounting::change(Thread& thread, State state, uint64_t time_ns) const {
  const SpanList::Span span = take_span(thread, time_ns);
  thread.spans.add_end(span, thread.accounted_ns - thread.state_began_ns);
  thread.state = state;
  thread.state_began_ns = thread.accounted_ns;
  thread.stack_id = 0;
  thread.looked_at = false;
  thread.seen_runnable.reset();
}

void OffCpuAccounting::send(uint32_t tid, Thread& thread) {
  if (thread.spans.empty()) return;
  wire::OffCpu message;
  message.set_pid(thread.pid);
  message.set_tid(tid);
  message.set_start_ns(std::exchange(thread.reported_ns, thread.accounted_ns));
  for (const SpanList::Span& span : thread.spans.take()) {
    wire::OffCpu::Span& out = *message.add_spans();
    out.set_state(span.state);
    out.set_duration_ns(span.duration_ns);
    out.set_cpu(span.cpu);
    out.set_stack_id(span.stack_id);
    out.set_estimated(span.estimated);
  }
  report_(message);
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
}

void OffCpuAccounting::finish(uint64_t time_ns) {
  for (auto& [tid, thread] : threads_) {
    confirm_proc_state(thread, time_ns);
    if (thread.state == kUnknown && thread.seen_runnable) thread.state = kRunning;
    if (!thread.exited) change(thread, kUnknown, time_ns);
    send(tid, thread);
  }
}

}  // namespace flame::agent::off_cpu
