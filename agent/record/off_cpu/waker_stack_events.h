#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/record/off_cpu/sched_tracepoints.h"
#include "common/base/unique_fd.h"

namespace flame::agent::off_cpu {

// The events that copy a waker's stack, one on each CPU. A copy is expensive, so the kernel's
// filter leaves out the busy pairs of threads in a storm of wake-ups, and other processes once they
// prove busy. A filter cannot be changed, so the events are opened afresh.
//
// Events of the target's own threads would not do: the kernel also gives them the wake-ups that are
// aimed at their thread, even while they are disabled.
class WakerStackEvents {
 public:
  // Per tick. A pair with more is busy, and so are the other processes.
  static constexpr uint32_t kMostWakeups = 50;
  // Per tick. The target's busy pairs are left out only once it has more wake-ups in all.
  static constexpr uint32_t kMostOrdinarySamples = 500;
  static constexpr size_t kMostBusyPairs = 32;
  static constexpr uint32_t kSamplesPerTick = 625;
  static constexpr uint32_t kMostSavedSamples = 1500;

  // Returns no events if it cannot.
  using Open = std::function<std::vector<base::UniqueFd>(const std::string& filter)>;
  // The id that the kernel gave to a thread last.
  using NewestTid = std::function<uint32_t()>;
  WakerStackEvents(Open open, NewestTid newest_tid)
      : open_(std::move(open)), newest_tid_(std::move(newest_tid)) {}

  void on_target_thread(uint32_t tid);
  // For every wake-up by a thread.
  void on_wakeup(const Wakeup& wakeup);
  // For each of these events' samples. Returns false for one that is beyond the budget.
  bool on_sample(const Wakeup& wakeup, bool wakes_target);
  void on_cpu_online() { is_stale_ = true; }
  // Opens or closes the events, as the calls before require.
  void update();
  void tick();

 private:
  using Pair = std::pair<uint32_t, uint32_t>;  // The waker and the woken.
  struct BusyPair {
    uint32_t wakeups = 0;
    uint32_t calm_ticks = 0;
  };

  std::string filter() const;

  Open open_;
  NewestTid newest_tid_;
  std::vector<base::UniqueFd> events_;
  std::map<Pair, uint32_t> samples_;  // In this tick, as are the next three.
  uint32_t target_samples_ = 0;
  uint32_t outside_samples_ = 0;
  uint32_t openings_ = 0;
  std::map<Pair, BusyPair> busy_;
  uint32_t lowest_tid_ = UINT32_MAX;  // Of the target.
  uint32_t highest_tid_ = 0;
  // If set, the filter admits only the target's range of ids, and threads newer than this.
  std::optional<uint32_t> admits_after_tid_;
  uint32_t budget_ = kMostSavedSamples;
  bool is_stale_ = true;
};

}  // namespace flame::agent::off_cpu
