#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <unordered_map>

#include "proto/recording.pb.h"

namespace flame::agent::off_cpu {

// With --keep or --max-size, a file may begin after the stack of a wait was written. So stacks are
// kept, and one that is needed after a cut of the writer is written again, under its old id.
class RecurringStacks {
 public:
  // For the latest stacks, and as much again for those of long waits and those that others borrow.
  static constexpr size_t kBytesOfEachKind = 2 << 20;

  // Call before it is written. `cuts` is the writer's count.
  void add(const wire::Sample& sample, uint64_t cuts);
  // Call before `spans` is written.
  void write_those_needed(const wire::OffCpu& spans, uint64_t cuts,
                          const std::function<void(wire::Sample&)>& write);
  // Forgets the stacks of threads that have ended, once after each cut.
  void sweep(uint64_t cuts, const std::function<bool(uint32_t tid)>& is_followed);

 private:
  struct Stack {
    uint64_t id = 0;
    uint32_t tid = 0;
    uint64_t cuts = 0;  // When it was last written.
    bool lasts = false;
    std::string sample;
  };
  struct Queue {
    std::list<Stack> stacks;  // The last is the latest to be used.
    size_t bytes = 0;
  };
  using Place = std::list<Stack>::iterator;

  static size_t bytes_of(const Stack& stack);
  void use(uint64_t id, bool lasts, uint64_t cuts, const std::function<void(wire::Sample&)>& write);
  void forget(Place stack);
  void trim(Queue& queue);

  std::array<Queue, 2> queues_;  // By `lasts`.
  std::unordered_map<uint64_t, Place> by_id_;
  uint64_t swept_cuts_ = 0;
};

}  // namespace flame::agent::off_cpu
