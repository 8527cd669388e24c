#pragma once

#include <flame_span.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

// The memory in which a program leaves its spans. The program may write anything there at any time.
namespace flame::agent::spans {

// As the program wrote it, on its clock and with its own number for the thread.
struct RawSpan {
  uint32_t tid = 0;
  uint64_t start = 0;
  uint64_t end = 0;       // Not before the start.
  std::string_view name;  // Not empty, and without control characters.
};

// Reads one ring without writing to it.
class SpanRingReader {
 public:
  using Visit = std::function<void(const RawSpan&)>;

  // What has been overwritten by now counts as lost only in a ring that `is_new`.
  SpanRingReader(const flame_span_ring_& ring, bool is_new);

  // Visits each span once, unless it is unfinished or ends after `until`, which leaves it for
  // later. Returns how many have been written since the last call.
  uint32_t read(uint64_t until, const Visit& visit);
  uint64_t take_lost() { return std::exchange(lost_, 0); }

 private:
  bool read_slot(uint32_t position, uint64_t until, const Visit& visit);

  const flame_span_ring_* ring_;
  uint32_t tail_ = 0;
  std::vector<uint32_t> postponed_;
  uint64_t lost_ = 0;
};

}  // namespace flame::agent::spans
