#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "host/profiling/model/profile.h"
#include "proto/off_cpu.pb.h"

namespace flame::host::flame_file {

// Fills Profile::scheduling. It joins the parts in which the agent reports a long wait, and notes
// which waits have an end that was not seen.
class WaitList {
 public:
  // `generation` is the header's.
  WaitList(model::Profile& profile, uint32_t generation)
      : profile_(profile), generation_(generation) {}

  void begin_record(const wire::OffCpu& record, model::ThreadId thread, uint64_t start_ns);
  // Takes each span of that record in turn, in whatever state. `part` is the span in our terms.
  void add(const wire::OffCpu::Span& span, model::Wait part, bool has_stack,
           model::WaitCause cause);

  void forget_through(uint64_t time_ns);
  void begin_part() { tracks_ = decltype(tracks_)(); }
  // For the builder's profile or a copy of it.
  void complete(model::Profile& profile) const;
  uint64_t bytes() const;

 private:
  // A wait whose last part has not come.
  struct OpenWait {
    uint64_t start_ns = 0;
    uint64_t duration_ns = 0;
    model::ThreadState state = model::ThreadState::kSleeping;
    bool saw_start = false;
    std::optional<size_t> row;  // Nothing once it has been forgotten.
  };

  // Where the account of one thread stands.
  struct Track {
    uint64_t end_ns = 0;
    uint64_t last_start_ns = 0;  // Of its latest wait.
    bool state_is_known = false;
    std::optional<OpenWait> open;
    std::optional<size_t> just_ended;  // The row of a wait, if that was its last span.
  };

  bool may_be_uncounted_sum(const wire::OffCpu::Span& span, bool has_stack) const;
  size_t append(model::Wait wait);
  void add_part(model::Wait part, bool has_stack, bool is_unfinished);
  uint32_t cause_id(model::WaitCause cause);

  model::Profile& profile_;
  uint32_t generation_;
  std::unordered_map<uint32_t, Track> tracks_;  // By tid, which outlasts a change of name.
  std::map<std::tuple<model::Waker::Kind, model::ThreadId, model::StackId>, uint32_t> lone_wakers_;
  std::map<model::ThreadId, uint64_t> run_queue_ns_;
  uint64_t cause_bytes_ = 0;
  bool has_records_ = false;
  bool has_forgotten_ = false;

  // Of the record in hand.
  Track* track_ = nullptr;
  bool is_version_1_ = false;
  int spans_seen_ = 0;
  int spans_in_record_ = 0;
};

}  // namespace flame::host::flame_file
