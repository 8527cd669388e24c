#pragma once

#include <map>
#include <optional>
#include <vector>

#include "agent/output/record_writer.h"
#include "agent/perf/event_set.h"
#include "agent/record/cpu_time_check.h"
#include "agent/record/interrupt_meter.h"
#include "agent/record/stacks/sample_thinner.h"

namespace flame::agent::record {

// Thins samples so that each kept one has the same weight, and finally reports how well they cover
// the CPU time that the target really used.
class SampleChooser {
 public:
  SampleChooser(const perf::EventPlan& plan, perf::EventSet& events, perf::PerfKernel& kernel);

  // Call just before the events are opened. `threads` is how many the target has.
  void start(CpuTimeCheck::Subject subject, size_t threads);
  // For PerfRecordConverter::choose_samples_with.
  bool admits(const perf::EventSource& source, const perf::RingRecord& record,
              const wire::Sample& sample, bool is_idle);
  // Takes the target's other records.
  void on_record(const perf::RingRecord& record);
  // At the slow pace, new threads go unsampled until their forks have been read.
  bool is_slow() const { return pace_ == perf::EventSource::Pace::kSlow; }
  // Call after each read of the rings.
  void tick();
  // Call the first just after the events stop, and the second after their last samples are read.
  void stop();
  void finish(output::RecordWriter& writer);

 private:
  double worth_of(const perf::EventSource& source, const perf::RingRecord& record,
                  const wire::Sample& sample);
  void choose_pace(bool is_idle);
  std::string cause_of_missing_time(const output::RecordWriter& writer) const;
  void report_interrupts(output::RecordWriter& writer);

  const perf::EventSource& first_;  // The source whose CPU time is checked, if it measures any.
  perf::EventSet& events_;
  std::vector<stacks::SampleThinner> thinners_;  // By event.
  std::optional<CpuTimeCheck> account_;
  uint64_t start_ns_ = 0;
  uint64_t kept_ = 0;                           // Samples kept of the first event.
  std::map<uint32_t, uint64_t> inspection_ns_;  // After the last sample, by CPU.

  perf::EventSource::Pace pace_ = perf::EventSource::Pace::kFast;
  uint64_t threads_ = 0;  // How many the target has had in all.
  uint64_t kept_at_tick_ = 0;

  const perf::EventSource* interrupt_timer_ = nullptr;
  std::optional<InterruptMeter> busy_meter_;
  std::optional<InterruptMeter> idle_meter_;
  uint64_t first_interrupts_ = 0;
};

}  // namespace flame::agent::record
