#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace flame::agent::record {

// Estimates the time spent in interrupt handlers, which no maskable interrupt can sample.
//
// A CPU's clock event is due at exact multiples of its period. One that falls due inside a handler
// comes late, so the share of late samples is the share of time with interrupts off. A hypervisor
// or a deep sleep also delays samples, so the estimate is capped by what the number of interrupts
// can explain. Handlers of a microsecond or two are lost in the jitter, so it errs low.
class InterruptMeter {
 public:
  explicit InterruptMeter(uint64_t period_ns) : period_ns_(period_ns) {}

  // Each event has its own phase, and a CPU has one such event running at a time.
  void add(uint32_t cpu, uint64_t time_ns, uint64_t event_id = 0);
  uint64_t samples() const { return samples_; }
  // The handlers' part of the sampled time. `interrupts` is how many the board took meanwhile,
  // excluding those of the samples.
  uint64_t handlers_ns(uint64_t interrupts);

 private:
  struct Window {
    uint64_t event_id = 0;
    std::vector<uint64_t> times_ns;
  };

  void close(std::vector<uint64_t>& window);

  uint64_t period_ns_;
  // A few samples' times, by CPU. The kernel moves the timer whenever events are rescheduled.
  std::map<uint32_t, Window> windows_;
  uint64_t samples_ = 0;
  uint64_t late_ = 0;
  uint64_t typical_lateness_sum_ns_ = 0;  // For each late sample, the median of its window.
};

}  // namespace flame::agent::record
