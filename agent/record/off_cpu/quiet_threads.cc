#include "agent/record/off_cpu/quiet_threads.h"

#include <utility>

namespace flame::agent::off_cpu {
namespace {

// Of a thread that has stopped switching, perhaps because that was its last switch.
constexpr uint32_t kTicksRemembered = 240;

}  // namespace

void QuietThreads::on_switch(uint32_t tid) {
  Thread& thread = threads_[tid];
  if (++thread.switches > kMostSwitches) return take_events(thread);
  if (is_thinning_) give_events(tid, thread);
}

void QuietThreads::on_exit(uint32_t tid) {
  if (auto gone = threads_.extract(tid)) take_events(gone.mapped());
}

void QuietThreads::on_thinning() {
  is_thinning_ = true;
  for (auto& [tid, thread] : threads_) give_events(tid, thread);
}

void QuietThreads::tick() {
  const bool is_calm = !is_thinning_ && !was_thinning_;
  was_thinning_ = std::exchange(is_thinning_, false);
  for (auto& [tid, thread] : threads_) {
    thread.still_ticks = thread.switches == 0 ? thread.still_ticks + 1 : 0;
    thread.was_busy = std::exchange(thread.switches, 0) > kMostSwitches;
    if (is_calm || thread.still_ticks == kTicksRemembered) take_events(thread);
  }
  std::erase_if(threads_,
                [](const auto& entry) { return entry.second.still_ticks == kTicksRemembered; });
}

bool QuietThreads::has_events(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && !found->second.events.empty();
}

void QuietThreads::give_events(uint32_t tid, Thread& thread) {
  const bool is_busy = thread.was_busy || thread.switches > kMostSwitches;
  if (is_busy || served_ == kMostThreads || std::exchange(thread.was_tried, true)) return;
  thread.events = open_(tid);
  served_ += !thread.events.empty();
}

void QuietThreads::take_events(Thread& thread) {
  served_ -= !thread.events.empty();
  thread.events.clear();
  thread.was_tried = false;
}

}  // namespace flame::agent::off_cpu
