#include "host/profiling/import/flame/wait_list.h"

#include <algorithm>
#include <utility>

namespace flame::host::flame_file {
namespace {

// Version 1 summed short spans with no stack of their own once a record had this many.
constexpr int kSeparateSpansOfVersion1 = 64;
constexpr uint64_t kLongSpanOfVersion1Ns = 10 * base::kNsPerMs;

constexpr uint64_t kMapEntryBytes = 96;

uint64_t saturated_sum(uint64_t a, uint64_t b) {
  return a + std::min(b, UINT64_MAX - a);
}

uint64_t bytes_of(const model::WaitCause& cause) {
  return sizeof cause + cause.ran_instead.size() * sizeof(model::RanInstead) +
         cause.earlier_wakers.size() * sizeof(model::Waker);
}

}  // namespace

void WaitList::begin_record(const wire::OffCpu& record, model::ThreadId thread, uint64_t start_ns) {
  if (record.run_queue_ns() > 0) {
    run_queue_ns_[thread] = saturated_sum(run_queue_ns_[thread], record.run_queue_ns());
  }
  if (record.spans().empty()) return;
  bool& has_wakeups = profile_.scheduling.has_wakeups;
  has_wakeups = record.has_wakeups() && (has_wakeups || !has_records_);
  has_records_ = true;
  is_version_1_ = generation_ == 0 && !record.has_wakeups();
  spans_seen_ = 0;
  spans_in_record_ = record.spans_size();

  const auto [entry, is_new] = tracks_.try_emplace(record.tid());
  track_ = &entry->second;
  if (!is_new && start_ns <= track_->end_ns) return;
  // Records were dropped, or the thread is new. A new thread's first turn is a whole wait.
  *track_ = {.last_start_ns = track_->last_start_ns,
             .state_is_known = is_new && record.spans(0).state() == wire::OffCpu::STATE_RUNNABLE};
}

bool WaitList::may_be_uncounted_sum(const wire::OffCpu::Span& span, bool has_stack) const {
  return is_version_1_ && spans_seen_ > kSeparateSpansOfVersion1 &&
         span.duration_ns() < kLongSpanOfVersion1Ns && (span.estimated() || !has_stack);
}

void WaitList::add(const wire::OffCpu::Span& span, model::Wait part, bool has_stack,
                   model::WaitCause cause) {
  Track& track = *track_;
  const bool is_last = ++spans_seen_ == spans_in_record_;
  const bool is_wait = model::info_of(part.state).is_wait;
  track.end_ns = part.end_ns();
  part.has_borrowed_stack = has_stack && span.estimated();
  const std::optional<size_t> just_ended = std::exchange(track.just_ended, std::nullopt);

  if (span.merged() > 0) {  // Sums have no true place in time, so they interrupt no wait.
    part.count = span.merged();
    part.has_rough_start = true;
    if (is_wait) append(part);
  } else if (part.state == model::ThreadState::kUnknown) {
    // Version 1 does not say whether the wait had ended. A thread that goes elsewhere has run.
    if (just_ended && is_version_1_ && span.state() != wire::OffCpu::STATE_ELSEWHERE) {
      profile_.scheduling.waits[*just_ended].is_partial = true;
    }
    track.open.reset();
    track.state_is_known = false;
  } else if (may_be_uncounted_sum(span, has_stack)) {
    profile_.scheduling.lacks_short_waits |= is_wait;
    track.open.reset();
    track.state_is_known = !is_last;  // The start of the next wait may be among the sums.
  } else if (is_wait) {
    part.cause = cause_id(std::move(cause));
    add_part(part, has_stack, is_version_1_ ? is_last : span.unfinished());
  } else {
    track.open.reset();
    track.state_is_known = true;
  }
}

size_t WaitList::append(model::Wait wait) {
  wait.start_ns = track_->last_start_ns = std::max(wait.start_ns, track_->last_start_ns);
  wait.duration_ns = std::min(wait.duration_ns, UINT64_MAX - wait.start_ns);
  profile_.scheduling.waits.push_back(wait);
  return profile_.scheduling.waits.size() - 1;
}

void WaitList::add_part(model::Wait part, bool has_stack, bool is_unfinished) {
  Track& track = *track_;
  if (!track.open || track.open->state != part.state) {
    track.open = {
        .start_ns = part.start_ns, .state = part.state, .saw_start = track.state_is_known};
  }
  OpenWait& open = *track.open;
  open.duration_ns = saturated_sum(open.duration_ns, part.duration_ns);
  part.start_ns = open.start_ns;
  if (!open.row) open.row = append(part);

  model::Wait& wait = profile_.scheduling.waits[*open.row];
  wait.duration_ns = std::min(open.duration_ns, UINT64_MAX - wait.start_ns);
  wait.cause = part.cause;
  wait.is_partial = is_unfinished || !open.saw_start;
  if (has_stack) {  // It may have been read from /proc, or borrowed, after the first part.
    wait.stack = part.stack;
    wait.has_borrowed_stack = part.has_borrowed_stack;
  }
  track.state_is_known = true;
  if (is_unfinished) return;
  track.just_ended = open.row;
  track.open.reset();
}

uint32_t WaitList::cause_id(model::WaitCause cause) {
  std::vector<model::WaitCause>& causes = profile_.scheduling.causes;
  if (cause.ran_instead.empty() && cause.earlier_wakers.empty()) {
    if (!cause.waker) return 0;
    const auto [known, added] = lone_wakers_.try_emplace(
        {cause.waker->kind, cause.waker->thread, cause.waker->stack}, causes.size());
    if (!added) return known->second;
  }
  cause_bytes_ += bytes_of(cause);
  causes.push_back(std::move(cause));
  return causes.size() - 1;
}

void WaitList::forget_through(uint64_t time_ns) {
  // The kernel's totals cannot be cut at a moment.
  has_forgotten_ = true;
  run_queue_ns_.clear();
  lone_wakers_.clear();
  cause_bytes_ = 0;
  for (const model::WaitCause& cause : profile_.scheduling.causes) cause_bytes_ += bytes_of(cause);
  // A sleeping thread is reported about once a second, so one this quiet has exited.
  constexpr uint64_t kQuietNs = 60 * base::kNsPerSecond;
  std::erase_if(tracks_, [&](const auto& entry) {
    return saturated_sum(entry.second.end_ns, kQuietNs) < time_ns;
  });
  for (auto& [tid, track] : tracks_) {
    track.just_ended.reset();
    if (track.open) track.open->row.reset();
  }
  const std::vector<model::Wait>& waits = profile_.scheduling.waits;
  for (size_t row = 0; row < waits.size(); ++row) {
    const auto found = tracks_.find(profile_.threads[waits[row].thread].tid);
    if (found == tracks_.end() || !found->second.open) continue;
    OpenWait& open = *found->second.open;
    if (waits[row].is_partial && waits[row].start_ns >= open.start_ns) open.row = row;
  }
}

void WaitList::complete(model::Profile& profile) const {
  for (const auto& [thread, total_ns] : run_queue_ns_) {
    if (!has_forgotten_) profile.scheduling.run_queue_times.push_back({thread, total_ns});
  }
}

uint64_t WaitList::bytes() const {
  return profile_.scheduling.waits.size() * sizeof(model::Wait) + cause_bytes_ +
         (tracks_.size() + lone_wakers_.size() + run_queue_ns_.size()) * kMapEntryBytes;
}

}  // namespace flame::host::flame_file
