#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace flame::agent::perf {

// Every event is opened with these fields and sample_id_all, which fixes where a record's time is.
inline constexpr uint64_t kCommonSampleFields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

struct StackRepair;

struct RingRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  uint64_t time_ns = 0;
  std::string_view body;                // What follows the header.
  uint64_t position = 0;                // Its offset in the ring's stream, which never wraps.
  const StackRepair* repair = nullptr;  // For a sample. It lives as long as `body`.

  size_t bytes() const { return sizeof(perf_event_header) + body.size(); }
};

// Sees every record of a ring before its reader does, by way of Ring::follower.
class RingInspector {
 public:
  virtual ~RingInspector() = default;

  virtual void inspect_new_records() = 0;
  // Positions never decrease from one call to the next. The answer lives until the next call of
  // either function.
  virtual const StackRepair* repair_at(uint64_t position) = 0;
};

// The reader of one CPU's ring buffer. It does not own the memory, so that tests can fake it.
class Ring {
 public:
  Ring(perf_event_mmap_page* control, std::span<const char> data)
      : control_(control), data_(data) {}

  // A second reader, which does not advance data_tail. The first must not overtake it.
  Ring follower() const;
  // Before the first record is read.
  void inspect_with(RingInspector& inspector) { inspector_ = &inspector; }
  std::span<const char> data() const { return data_; }

  // Takes in what the kernel has written so far. Throws Error on a malformed record, as pop does.
  void refresh();
  std::optional<uint64_t> front_time_ns() const {
    return aside_.empty() ? front_time_ns_ : aside_.front().record.time_ns;
  }
  // Valid until pop. It may point into the ring; only a mapping record survives set_aside.
  RingRecord front();
  void pop();

  // Frees ring space while the reader is busy, by moving records to the heap until about
  // `max_bytes` are there. `shrink` gives the body to store. Records keep their order.
  using Shrink = std::function<std::string(const RingRecord&)>;
  void set_aside(size_t max_bytes, const Shrink& shrink);
  size_t aside_bytes() const { return aside_bytes_; }

  // The kernel reports a loss only with its next record. True if the ring has been too full for a
  // record of this size, and nothing has been written since.
  bool may_hide_loss(size_t record_bytes) const { return room_at_last_write_ < record_bytes; }

 private:
  struct Aside {
    RingRecord record;
    std::string body;
    std::shared_ptr<const StackRepair> repair;
  };

  RingRecord front_in_ring(std::string& buffer) const;
  void pop_from_ring();
  void copy_out(uint64_t position, void* out, size_t bytes) const;
  uint64_t word_in_ring(uint64_t position) const;
  void look_at_front();

  perf_event_mmap_page* control_;
  std::span<const char> data_;
  RingInspector* inspector_ = nullptr;
  bool gives_room_back_ = true;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t room_at_last_write_ = UINT64_MAX;
  alignas(uint64_t) perf_event_header front_header_{};
  std::optional<uint64_t> front_time_ns_;
  std::string unwrapped_;
  std::list<Aside> aside_;
  size_t aside_bytes_ = 0;
};

// Visits the records of all rings in time order, up to `until_ns`. The caller reads that time from
// the clock first, so that whatever caused a record of that age is already in some ring.
void merge_rings(std::span<Ring> rings, uint64_t until_ns,
                 const std::function<void(const RingRecord&)>& visit);

// The shared memory behind a Ring.
class RingMemory {
 public:
  // `data_bytes` is a power of two pages. On failure returns nothing and leaves errno set.
  static std::optional<RingMemory> map(int event_fd, size_t data_bytes);
  Ring reader() const;

 private:
  struct Unmap {
    size_t bytes;
    void operator()(char* address) const;
  };
  RingMemory(char* address, size_t bytes) : memory_(address, Unmap{bytes}) {}

  std::unique_ptr<char, Unmap> memory_;
};

}  // namespace flame::agent::perf
