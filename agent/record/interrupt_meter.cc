#include "agent/record/interrupt_meter.h"

#include <algorithm>
#include <utility>

namespace flame::agent::record {
namespace {

constexpr size_t kWindowSamples = 32;
constexpr size_t kFewestWindowSamples = 8;
constexpr uint64_t kLeastLatenessNs = 1000;
constexpr uint64_t kJitterFactor = 4;

}  // namespace

void InterruptMeter::add(uint32_t cpu, uint64_t time_ns, uint64_t event_id) {
  ++samples_;
  Window& window = windows_[cpu];
  if (std::exchange(window.event_id, event_id) != event_id) close(window.times_ns);
  window.times_ns.push_back(time_ns);
  if (window.times_ns.size() == kWindowSamples) close(window.times_ns);
}

void InterruptMeter::close(std::vector<uint64_t>& window) {
  if (window.size() >= kFewestWindowSamples) {
    const uint64_t first_ns = window.front();
    for (uint64_t& time_ns : window) time_ns = (time_ns - first_ns + period_ns_ / 2) % period_ns_;
    std::ranges::sort(window);
    // The earliest quarter is assumed to be on time.
    const uint64_t on_time_ns = window.front();
    const uint64_t jitter_ns = window[window.size() / 4] - on_time_ns;
    const auto first_late = std::ranges::upper_bound(
        window, on_time_ns + std::max(kLeastLatenessNs, kJitterFactor * jitter_ns));
    const auto late = static_cast<uint64_t>(window.end() - first_late);
    late_ += late;
    if (late > 0) typical_lateness_sum_ns_ += late * (*(first_late + late / 2) - on_time_ns);
  }
  window.clear();
}

uint64_t InterruptMeter::handlers_ns(uint64_t interrupts) {
  for (auto& [cpu, window] : windows_) close(window.times_ns);
  if (late_ == 0) return 0;
  // On average, a sample falls due halfway through a handler.
  const uint64_t handler_ns = 2 * typical_lateness_sum_ns_ / late_;
  return std::min(late_ * period_ns_, interrupts * handler_ns);
}

}  // namespace flame::agent::record
