#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "host/profiling/latency/wait_index.h"

namespace flame::host::latency {

// How far a wait is from what its thread usually does.
struct Delay {
  uint64_t ns = 0;        // The part of the wait that the thread cannot have wanted.
  uint64_t usual_ns = 0;  // The rest. 0 where all of it counts.
  double weight = 0;      // For ranking; at most `ns`.
  // A sleep whose delay is matched by the time for which another thread had its CPU.
  bool is_behind_another = false;
  // Above 1, the wait is the first of this many at one place, and `ns` is the length of them all.
  uint64_t sleeps = 1;
};

// What one thread usually waits for, and for how long.
class Habits {
 public:
  Habits(const WaitIndex& index, uint32_t task);

  // Nothing for an ordinary wait.
  std::optional<Delay> delay_in(const model::Wait& wait) const;

 private:
  // Most of the time goes to sleeps of nearly one length.
  struct Rhythm {
    uint64_t usual_ns = 0;
    uint64_t longest_usual_ns = 0;
  };

  struct Sleeps {
    uint64_t count = 0;
    uint64_t median_ns = 0;
    std::optional<Rhythm> rhythm;
  };

  void find_interruptions(std::span<const model::Wait* const> waits);
  bool is_chosen(const model::Wait& wait) const;
  double weight_of(uint64_t delay_ns, uint64_t start_ns) const;
  Delay beyond(const model::Wait& wait, uint64_t usual_ns) const;
  std::optional<Delay> delay_of_work(const model::Wait& wait, const Sleeps& alike) const;
  std::optional<Delay> delay_of_rest(const model::Wait& wait, const Sleeps& alike) const;

  const WaitIndex& index_;
  Sleeps all_;
  std::unordered_map<uint32_t, Sleeps> by_place_;
  uint32_t resting_place_ = 0;  // Where it sleeps for longest.
  Sleeps rests_;
  // Rare sleeps of its own choosing that break its rhythm. Nothing for all but the first of a run.
  std::unordered_map<const model::Wait*, std::optional<Delay>> interruptions_;
  uint64_t period_ns_ = 0;   // Roughly, how often it has something to do.
  uint64_t settled_ns_ = 0;  // Its first ordinary sleep. What comes before is its start-up.
  bool keeps_time_ = false;
};

}  // namespace flame::host::latency
