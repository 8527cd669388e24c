#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace flame::agent::server {

// The part of the agent's stream that the host has not acknowledged, and so may need again. Offsets
// count from the stream's start.
class ReplayBuffer {
 public:
  // Bytes that were sent are forgotten beyond this many, since a host may never acknowledge them.
  explicit ReplayBuffer(size_t most_in_flight_bytes) : most_in_flight_(most_in_flight_bytes) {}

  void add(std::string_view bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
  // The next bytes to send.
  std::string take(size_t most_bytes);
  // Ignores an offset that is out of range.
  void acknowledge(uint64_t offset);
  // Sends everything from `offset` again. False if those bytes are not held.
  bool rewind_to(uint64_t offset);

  size_t in_flight_bytes() const { return in_flight_; }
  size_t unsent_bytes() const { return bytes_.size() - in_flight_; }

 private:
  bool is_in_flight(uint64_t offset) const {
    return offset >= acknowledged_ && offset - acknowledged_ <= in_flight_;
  }

  std::deque<char> bytes_;  // It grows and shrinks in small blocks, without copying.
  uint64_t acknowledged_ = 0;
  size_t in_flight_ = 0;
  size_t most_in_flight_;
};

}  // namespace flame::agent::server
