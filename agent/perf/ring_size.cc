#include "agent/perf/ring_size.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "agent/os/system.h"

namespace flame::agent::perf {
namespace {

constexpr uint64_t kSteadyRingsBytes = 4 << 20;
// A storm of 300,000 switches a second, at two records each.
constexpr uint64_t kSwitchBytesPerSecond = 24 << 20;
constexpr uint64_t kUsualMinRingBytes = 1 << 20;
constexpr uint64_t kMaxRingBytes = 64 << 20;
constexpr uint64_t kAssumedEventRateHz = 4000;

// The kernel reserves the whole stack area in the ring, however little of it is live.
size_t sample_bytes(const perf_event_attr& attr) {
  return attr.sample_stack_user + 512;
}

// 0 for an event with no fixed rate.
uint64_t steady_rate_hz(const EventSource& source) {
  const perf_event_attr& attr = source.attr;
  if (attr.freq) return attr.sample_freq;
  if (!source.spec().is_clock() && !source.spec().counts_any_code()) return 0;
  return base::kNsPerSecond / (source.period_ns != 0 ? source.period_ns : attr.sample_period) + 1;
}

bool has_storms(const EventPlan& plan) {
  return std::ranges::any_of(plan.sources,
                             [](const EventSource& source) { return steady_rate_hz(source) == 0; });
}

uint64_t bytes_per_second(const EventPlan& plan) {
  uint64_t bytes = 0;
  for (const EventSource& source : plan.sources) {
    if (source.is_expendable) continue;
    const uint64_t rate_hz = steady_rate_hz(source);
    bytes += source.attr.context_switch
                 ? kSwitchBytesPerSecond
                 : (rate_hz != 0 ? rate_hz : kAssumedEventRateHz) * sample_bytes(source.attr);
  }
  return bytes;
}

}  // namespace

size_t choose_ring_bytes(const EventPlan& plan, uint64_t board_memory_bytes) {
  const uint64_t bytes_per_s = bytes_per_second(plan);
  uint64_t wanted = bytes_per_s / 3;
  if (!has_storms(plan))
    wanted = std::clamp(kSteadyRingsBytes / plan.cpus.size(), bytes_per_s / 10, wanted);
  wanted = std::clamp(wanted, kUsualMinRingBytes, kMaxRingBytes);
  const auto affordable =
      static_cast<size_t>(std::min(wanted, board_memory_bytes / 16 / plan.cpus.size()));
  return std::max(std::bit_floor(affordable), smallest_ring_bytes(plan));
}

bool is_ample_ring(const EventPlan& plan, size_t ring_bytes) {
  return ring_bytes >= bytes_per_second(plan) / 20 && ring_bytes >= 16 * largest_sample_bytes(plan);
}

size_t smallest_ring_bytes(const EventPlan& plan) {
  return std::max(std::bit_ceil(2 * largest_sample_bytes(plan)), os::page_bytes());
}

size_t largest_sample_bytes(const EventPlan& plan) {
  size_t bytes = 0;
  for (const EventSource& source : plan.sources) bytes = std::max(bytes, sample_bytes(source.attr));
  return bytes;
}

// A wakeup costs as much as several samples. Root's agent runs at once, so it can wake later.
size_t watermark_bytes(const EventPlan& plan, size_t ring_bytes) {
  const bool can_wait = ::geteuid() == 0 && ring_bytes > kUsualMinRingBytes && !has_storms(plan);
  return ring_bytes / (can_wait ? 2 : 4);
}

std::optional<uint64_t> time_to_watermark_ns(const EventPlan& plan, size_t ring_bytes) {
  const auto is_clock = [](const EventSource& source) { return source.spec().is_clock(); };
  if (!std::ranges::all_of(plan.sources, is_clock)) return std::nullopt;
  return watermark_bytes(plan, ring_bytes) * base::kNsPerSecond / bytes_per_second(plan);
}

}  // namespace flame::agent::perf
