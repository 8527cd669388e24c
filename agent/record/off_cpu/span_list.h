#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "agent/record/off_cpu/wait_lengths.h"
#include "proto/off_cpu.pb.h"

namespace flame::agent::off_cpu {

// One thread's spans that are not yet reported. Their number is bounded however often it switches:
// short ones are then summed with others of nearly their length, and counted.
class SpanList {
 public:
  using State = wire::OffCpu::State;

  // How many spans a report lists before it sums any: always, and if there is room.
  static constexpr size_t kFewSpans = 64;
  static constexpr size_t kManySpans = 1536;

  struct Stack {
    uint64_t id = 0;
    bool is_borrowed = false;
  };

  struct Span {
    State state = wire::OffCpu::STATE_UNKNOWN;
    uint64_t duration_ns = 0;
    uint32_t cpu = 0;
    Stack stack;
    std::optional<wire::Waker::Kind> woken_by;
  };

  struct Added {
    // Null unless it is listed by itself, at its true time. Valid until `move_to`.
    wire::OffCpu::Span* listed = nullptr;
    Stack stack;
    bool stands_out = false;  // By its length, among the thread's waits in that state.
  };

  // Adds part of a span whose end has not been seen.
  wire::OffCpu::Span* add_part(const Span& span);
  // Adds the end of a span of `whole_ns`. A wait with no stack borrows that of a similar wait,
  // unless it is an unusual sleep. `room` is what all threads may still list beyond kFewSpans.
  Added add_end(const Span& span, uint64_t whole_ns, size_t& room);
  bool is_overdue_sleep(uint64_t length_ns) const;
  bool empty() const { return listed_.empty() && sums_.empty(); }
  void move_to(wire::OffCpu& message);

 private:
  // Recent stacks of the waits that have one state and one kind of waker, and lengths within a
  // factor of two.
  struct Lenders {
    std::vector<uint64_t> stacks;
    size_t seen = 0;
    size_t lent = 0;
    uint64_t makeshift_ns = 0;  // The length of the only lender, if that is not typical.

    // A sleep that stands out may have been looked at for that reason, and is no fair sample. It
    // lends only until there is another, and only to sleeps of nearly its own length.
    void add(uint64_t stack_id, uint64_t length_ns, bool is_typical);
    Stack lend(uint64_t length_ns);
  };

  struct Sum {
    State state = wire::OffCpu::STATE_UNKNOWN;
    uint32_t cpu = 0;
    uint32_t count = 0;
    uint64_t total_ns = 0;
    Lenders* lenders = nullptr;  // Null unless it is of waits.
  };

  bool has_room(size_t& room) const;
  wire::OffCpu::Span* list(const Span& span);
  void list_sums();

  google::protobuf::RepeatedPtrField<wire::OffCpu::Span> listed_;
  std::unordered_map<uint32_t, Sum> sums_;
  std::map<uint32_t, Lenders> lenders_;
  std::array<WaitLengths, wire::OffCpu::State_ARRAYSIZE> lengths_;
  size_t ended_ = 0;  // Since the last report, as is the next.
  size_t exceptions_ = 0;
  bool was_busy_ = false;  // In the last report.
  bool follows_notable_sleep_ = false;
};

inline bool is_wait(SpanList::State state) {
  return state == wire::OffCpu::STATE_SLEEPING || state == wire::OffCpu::STATE_PREEMPTED ||
         state == wire::OffCpu::STATE_RUNNABLE;
}

}  // namespace flame::agent::off_cpu
