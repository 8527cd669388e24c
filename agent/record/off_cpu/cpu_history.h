#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace flame::agent::off_cpu {

// A tid of 0 is the idle task.
struct Task {
  uint32_t pid = 0;
  uint32_t tid = 0;

  bool operator==(const Task&) const = default;
};

// Which threads have had each CPU lately. Its memory, and the work between two calls of
// `allow_more_work`, are bounded; answers then cover only the latest part of what was asked.
class CpuHistory {
 public:
  static constexpr size_t kMostTurns = 8192;  // For each CPU.

  // A thread waited for this CPU from then until its next stay.
  struct Stay {
    uint32_t cpu = 0;
    uint64_t since_ns = 0;
  };

  struct Share {
    Task task;
    uint64_t duration_ns = 0;
  };

  // The CPU has passed to `task`, or to nobody known.
  void begin_turn(uint32_t cpu, uint64_t time_ns, std::optional<Task> task);
  // Says whose the current turn has been, if that was not known.
  void name_turn(uint32_t cpu, Task task);
  void forget(uint64_t time_ns);
  void allow_more_work();

  // Both give the few largest shares of threads other than `tid`, longest first.
  std::vector<Share> ran_during(uint32_t tid, std::span<const Stay> stays, uint64_t end_ns);
  // Goes back from `end_ns` only as far as the CPU is known to have been busy.
  std::vector<Share> ran_up_to(uint32_t tid, Stay stay, uint64_t end_ns);

 private:
  static constexpr Task kNobodyKnown{UINT32_MAX, UINT32_MAX};

  struct Turn {
    uint64_t since_ns = 0;
    Task task = kNobodyKnown;
  };
  using Shares = std::map<uint32_t, Share>;  // By tid.

  std::deque<Turn>& turns_of(uint32_t cpu);
  void add_shares(uint32_t tid, Stay stay, uint64_t end_ns, bool stops_at_pause, Shares& shares);

  std::map<uint32_t, std::deque<Turn>> turns_;
  size_t steps_taken_ = 0;
};

}  // namespace flame::agent::off_cpu
