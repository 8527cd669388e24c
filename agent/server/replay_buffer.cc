#include "agent/server/replay_buffer.h"

#include <algorithm>

namespace flame::agent::server {

std::string ReplayBuffer::take(size_t most_bytes) {
  std::string piece(std::min(most_bytes, unsent_bytes()), '\0');
  const auto first = bytes_.begin() + static_cast<ptrdiff_t>(in_flight_);
  std::copy(first, first + std::ssize(piece), piece.data());
  in_flight_ += piece.size();
  if (in_flight_ > most_in_flight_) acknowledge(acknowledged_ + in_flight_ - most_in_flight_);
  return piece;
}

void ReplayBuffer::acknowledge(uint64_t offset) {
  if (!is_in_flight(offset)) return;
  const auto count = static_cast<size_t>(offset - acknowledged_);
  bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(count));
  in_flight_ -= count;
  acknowledged_ = offset;
}

bool ReplayBuffer::rewind_to(uint64_t offset) {
  if (!is_in_flight(offset)) return false;
  acknowledge(offset);
  in_flight_ = 0;
  return true;
}

}  // namespace flame::agent::server
