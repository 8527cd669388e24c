#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "host/profiling/live/live_analysis.h"

namespace flame::host::top {

// The last part of a recording that is never stored: older samples are freed as it goes.
class RecentSamples {
 public:
  // With a window of 0, each profile has the samples that came since the one before.
  RecentSamples(flame_file::RecordingAnalyzer& analyzer, link::FetchRelay& relay,
                std::chrono::milliseconds window);

  // On the link's thread. Throws Error if the analysis is hopelessly behind.
  void add(std::string_view packet);

  // The rest on one thread at a time. A profile's origin tells the time that it covers.

  // Nothing while the analysis is busy, as in fetching a binary. Throws what the analysis threw.
  std::optional<model::Profile> latest();
  // Forgets all that has been given out.
  void zero();
  // Once the recording has ended and the link is free.
  model::Profile finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct QueuedPacket {
    Clock::time_point arrived_at;
    std::string bytes;
  };
  // How far the recording had come at a time on this machine, whose clock also runs while an idle
  // target sends nothing.
  struct Mark {
    Clock::time_point at;
    uint64_t recorded_ns = 0;
  };

  std::string next_piece();
  std::chrono::seconds lag();
  void forget_older_than(Clock::duration age);

  std::mutex queue_mutex_;
  std::deque<QueuedPacket> queue_;
  size_t queued_bytes_ = 0;

  std::chrono::milliseconds window_;
  std::deque<Mark> marks_;
  uint64_t forgotten_ns_ = 0;
  uint64_t version_ = 0;
  live::LiveAnalysis analysis_;  // Last, since its thread reads the queue.
};

}  // namespace flame::host::top
