#pragma once

#include <cstddef>
#include <cstdint>

namespace flame::agent::output {

// Chooses which samples to drop when the link falls behind. The backlog may grow to what the link
// carries in two seconds, which bounds the delay of a stop or a progress report. Above half of
// that, a growing share is dropped at random, so the rest is unbiased and has no gaps.
class SampleDropper {
 public:
  // Bounds on that backlog. The lower one lets a host pause briefly without loss.
  static constexpr size_t kLeastBacklogBytes = 256 << 10;
  static constexpr size_t kMostBacklogBytes = 1 << 20;

  // Call as `bytes` are about to join the backlog.
  void on_sending(size_t bytes, size_t backlog_bytes, uint64_t time_ns);
  bool sheds(size_t backlog_bytes);

 private:
  uint64_t carried_bytes_ = 0;  // A decaying total.
  size_t last_backlog_bytes_ = 0;
  uint64_t last_time_ns_ = 0;
  uint64_t random_ = 1;
};

}  // namespace flame::agent::output
