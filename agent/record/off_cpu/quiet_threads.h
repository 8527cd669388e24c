#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "common/base/unique_fd.h"

namespace flame::agent::off_cpu {

// An inherited event can be disabled only for all threads together. Threads that seldom switch
// therefore get events of their own, so that a few busy threads do not cost them their stacks.
class QuietThreads {
 public:
  // Per tick. A thread that switches more often counts as busy.
  static constexpr uint32_t kMostSwitches = 50;
  static constexpr size_t kMostThreads = 128;

  // Returns no events if it cannot.
  using Open = std::function<std::vector<base::UniqueFd>(uint32_t tid)>;
  explicit QuietThreads(Open open) : open_(std::move(open)) {}

  void on_switch(uint32_t tid);
  void on_exit(uint32_t tid);
  // Call when the shared events are disabled. Per-thread ones close two ticks after the last call.
  void on_thinning();
  void tick();
  bool has_events(uint32_t tid) const;

 private:
  struct Thread {
    uint32_t switches = 0;
    uint32_t still_ticks = 0;
    bool was_busy = false;  // In the tick before.
    bool was_tried = false;
    std::vector<base::UniqueFd> events;
  };

  void give_events(uint32_t tid, Thread& thread);
  void take_events(Thread& thread);

  Open open_;
  std::unordered_map<uint32_t, Thread> threads_;
  size_t served_ = 0;
  bool is_thinning_ = false;   // In this tick,
  bool was_thinning_ = false;  // and in the one before.
};

}  // namespace flame::agent::off_cpu
