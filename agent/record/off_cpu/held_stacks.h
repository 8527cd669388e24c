#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>

#include "agent/record/off_cpu/off_cpu_accounting.h"
#include "proto/recording.pb.h"

namespace flame::agent::off_cpu {

// Stacks that were taken at a switch after the budget for writing them had run out. Each is kept
// while its thread waits, in case the wait proves long. None are taken in a storm of switches,
// or where the copies would take too much of a slow board's time.
class HeldStacks {
 public:
  static constexpr uint64_t kMostSwitchesPerSecond = 6000;
  static constexpr size_t kMostThreads = 64;

  // Returns the stack's id, or 0 if it may not be written.
  using Write = std::function<uint64_t(wire::Sample&)>;

  // Whether stacks are still worth taking in this tick.
  bool wants_more() const { return left_ != 0; }
  void hold(const wire::Sample& sample);
  // For every stack that is taken. The time from there to the switch is what a copy costs.
  void on_copy(uint32_t tid, uint64_t time_ns) { last_copy_ = {tid, time_ns}; }
  void on_switch_out(uint32_t tid, uint64_t time_ns);
  void on_switch_in(uint32_t tid) { by_tid_.erase(tid); }
  void on_loss() { by_tid_.clear(); }
  // Call before `accounting` is told of anything at `time_ns`.
  void write_those_missed(OffCpuAccounting& accounting, uint64_t time_ns, const Write& write);
  void tick(uint64_t passed_ns);

 private:
  std::unordered_map<uint32_t, wire::Sample> by_tid_;
  uint64_t left_ = 0;  // In this tick, as is the next.
  uint64_t switches_ = 0;
  uint64_t next_check_ns_ = 0;
  std::pair<uint32_t, uint64_t> last_copy_;  // Its thread and its time.
  uint64_t copy_ns_ = 0;                     // A moving average.
};

}  // namespace flame::agent::off_cpu
