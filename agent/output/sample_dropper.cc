#include "agent/output/sample_dropper.h"

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::output {
namespace {

constexpr uint64_t kLongestWaitNs = 2 * base::kNsPerSecond;

}  // namespace

void SampleDropper::on_sending(size_t bytes, size_t backlog_bytes, uint64_t time_ns) {
  const uint64_t passed_ns = time_ns - std::min(time_ns, last_time_ns_);
  carried_bytes_ -= carried_bytes_ * std::min(passed_ns, kLongestWaitNs) / kLongestWaitNs;
  carried_bytes_ += last_backlog_bytes_ - std::min(last_backlog_bytes_, backlog_bytes);
  last_backlog_bytes_ = backlog_bytes + bytes;
  last_time_ns_ += passed_ns;
}

bool SampleDropper::sheds(size_t backlog_bytes) {
  const uint64_t half =
      std::clamp<uint64_t>(carried_bytes_, kLeastBacklogBytes, kMostBacklogBytes) / 2;
  if (backlog_bytes <= half) return false;
  // Random, since every Nth could run in lockstep with threads or CPUs that take turns.
  random_ = random_ * 6364136223846793005U + 1442695040888963407U;
  return (random_ >> 32) % half < backlog_bytes - half;
}

}  // namespace flame::agent::output
