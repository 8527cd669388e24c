#pragma once

#include <cstdint>
#include <optional>

namespace flame::wire {

// Codes the values of one track within one TrackReadings, as proto/tracks.proto describes.
class TrackValueCoder {
 public:
  uint64_t encode(std::optional<int64_t> value) {
    if (!value) return 0;
    const uint64_t change = static_cast<uint64_t>(*value) - last_;
    last_ += change;
    return 1 + (change << 1 ^ (0 - (change >> 63)));
  }

  std::optional<int64_t> decode(uint64_t code) {
    if (code-- == 0) return std::nullopt;
    last_ += code >> 1 ^ (0 - (code & 1));
    return static_cast<int64_t>(last_);
  }

 private:
  uint64_t last_ = 0;  // Unsigned, so that any input may wrap.
};

}  // namespace flame::wire
