#include "agent/record/off_cpu/held_stacks.h"

#include <algorithm>

#include "common/base/nanoseconds.h"

namespace flame::agent::off_cpu {
namespace {

// Twice a tick's share, since a tick may come late.
constexpr uint64_t kMostHeldPerTick = HeldStacks::kMostSwitchesPerSecond / 2;
constexpr uint64_t kBetweenChecksNs = 250 * base::kNsPerUs;
constexpr uint64_t kMostPercentOfACpu = 10;
constexpr uint64_t kCopiesAveraged = 64;
constexpr uint64_t kLongestCopyNs = 200 * base::kNsPerUs;  // A longer one was interrupted.

}  // namespace

void HeldStacks::hold(const wire::Sample& sample) {
  if (left_ == 0) return;
  --left_;
  if (sample.tid() != 0 && by_tid_.size() < kMostThreads) by_tid_[sample.tid()] = sample;
}

void HeldStacks::write_those_missed(OffCpuAccounting& accounting, uint64_t time_ns,
                                    const Write& write) {
  if (by_tid_.empty() || time_ns < next_check_ns_) return;
  next_check_ns_ = time_ns + kBetweenChecksNs;
  for (auto held = by_tid_.begin(); held != by_tid_.end();) {
    auto& [tid, sample] = *held;
    const bool is_missed = accounting.misses_stack(tid, time_ns);
    if (const uint64_t id = is_missed ? write(sample) : 0) accounting.on_late_stack(tid, id);
    held = is_missed || !accounting.follows(tid) ? by_tid_.erase(held) : std::next(held);
  }
}

void HeldStacks::on_switch_out(uint32_t tid, uint64_t time_ns) {
  ++switches_;
  if (tid != last_copy_.first) return;
  const uint64_t took_ns = std::min(time_ns - std::exchange(last_copy_, {}).second, kLongestCopyNs);
  copy_ns_ = (copy_ns_ * (kCopiesAveraged - 1) + took_ns) / kCopiesAveraged;
}

void HeldStacks::tick(uint64_t passed_ns) {
  const uint64_t switches = std::exchange(switches_, 0);
  const bool is_storm = switches > passed_ns * kMostSwitchesPerSecond / base::kNsPerSecond;
  const bool is_costly = switches * copy_ns_ > passed_ns * kMostPercentOfACpu / 100;
  left_ = is_storm || is_costly ? 0 : kMostHeldPerTick;
}

}  // namespace flame::agent::off_cpu
