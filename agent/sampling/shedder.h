#pragma once

#include <cstddef>
#include <cstdint>

namespace flame {

// Chooses the samples to shed when the link falls behind. The backlog may grow to what the link
// carries in two seconds, which is then how long a stop or a progress report waits. From half of
// that, a growing share is shed at random: the rest is a fair draw, with no holes in time.
class Shedder {
 public:
  // Bounds on that backlog. The least lets a host pause for a moment at no cost.
  static constexpr size_t kLeastBacklogBytes = 256 << 10;
  static constexpr size_t kMostBacklogBytes = 1 << 20;

  // Call as `bytes` are about to join the backlog.
  void on_sending(size_t bytes, size_t backlog_bytes, uint64_t time_ns);
  bool sheds(size_t backlog_bytes);

 private:
  uint64_t carried_bytes_ = 0;  // Lately: it decays.
  size_t last_backlog_bytes_ = 0;
  uint64_t last_time_ns_ = 0;
  uint64_t random_ = 1;
};

}  // namespace flame
