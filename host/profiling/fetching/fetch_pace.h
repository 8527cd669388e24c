#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace flame::host::fetching {

// How fast files are fetched during a recording. One small piece is under way at a time, and the
// time that it takes tells how much room the link and the board have.
class FetchPace {
 public:
  using Duration = std::chrono::microseconds;

  // After the agent has dropped samples for a slow link.
  static constexpr std::chrono::seconds kRestAfterLoss{10};

  uint32_t piece_bytes() const { return piece_bytes_; }

  // How long to rest after a piece. It has no bytes if the agent had samples waiting.
  Duration rest_after(uint64_t bytes, Duration took) {
    using namespace std::chrono_literals;
    const Duration queueing = took - (quickest_ = std::min(quickest_, took));
    if (bytes == 0 || queueing > 600ms) {
      piece_bytes_ = std::max(piece_bytes_ / 2, kLeastPieceBytes);
    } else if (queueing < 250ms) {
      piece_bytes_ = std::min(piece_bytes_ * 2, kMostPieceBytes);
    }
    fetched_bytes_ += bytes;
    const bool is_early = fetched_bytes_ <= kFirstBytes;
    const int64_t bytes_per_s = is_early ? kFirstBytesPerS : kLaterBytesPerS;
    const auto at_rate = Duration(1s) * static_cast<int64_t>(bytes) / bytes_per_s;
    const Duration for_rate = bytes == 0 ? 500ms : at_rate - took;
    // Half or a quarter of the link's time, and far less where ssh or a modem hides a queue.
    const Duration for_link = (is_early ? 1 : 3) * took + (queueing > 2s ? 5 * queueing : 0s);
    return std::min<Duration>(std::max(for_rate, for_link), 20s);
  }

 private:
  static constexpr uint32_t kLeastPieceBytes = 4 << 10;
  static constexpr uint32_t kMostPieceBytes = 64 << 10;
  // Enough for a C and a C++ library, which nearly every stack needs.
  static constexpr uint64_t kFirstBytes = 4 << 20;
  static constexpr int64_t kFirstBytesPerS = 512 << 10;
  static constexpr int64_t kLaterBytesPerS = 128 << 10;

  uint32_t piece_bytes_ = kLeastPieceBytes;
  uint64_t fetched_bytes_ = 0;
  Duration quickest_ = Duration::max();
};

}  // namespace flame::host::fetching
