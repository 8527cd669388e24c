#pragma once

#include <map>
#include <optional>
#include <vector>

#include "agent/record/cpu_time_check.h"
#include "agent/perf/event_set.h"
#include "agent/record/interrupt_meter.h"
#include "agent/output/record_writer.h"
#include "agent/record/stacks/sample_thinner.h"

namespace flame {

// Thins samples so that each kept one has the same weight, and finally reports how well they cover
// the CPU time that the target really used.
class SampleChooser {
 public:
  SampleChooser(const EventPlan& plan, EventSet& events, PerfKernel& kernel);

  // Call just before the events are opened. `threads` is how many the target has.
  void start(CpuTimeCheck::Subject subject, size_t threads);
  // For PerfRecordConverter::choose_samples_with.
  bool admits(const EventSource& source, const RingRecord& record, const wire::Sample& sample,
              bool is_idle);
  // Takes the target's other records.
  void on_record(const RingRecord& record);
  // At the slow pace, new threads go unsampled until their forks have been read.
  bool is_slow() const { return pace_ == EventSource::Pace::kSlow; }
  // Call after each read of the rings.
  void tick();
  // Call the first just after the events stop, and the second after their last samples are read.
  void stop();
  void finish(RecordWriter& writer);

 private:
  double worth_of(const EventSource& source, const RingRecord& record, const wire::Sample& sample);
  void choose_pace(bool is_idle);
  std::string cause_of_missing_time(const RecordWriter& writer) const;
  void report_interrupts(RecordWriter& writer);

  const EventSource& first_;  // The source whose CPU time is checked, if it measures any.
  EventSet& events_;
  std::vector<SampleThinner> thinners_;  // By event.
  std::optional<CpuTimeCheck> account_;
  uint64_t start_ns_ = 0;
  uint64_t kept_ = 0;  // Samples kept of the first event.
  uint64_t late_outer_stacks_ = 0;
  std::map<uint32_t, uint64_t> inspection_ns_;  // After the last sample, by CPU.

  EventSource::Pace pace_ = EventSource::Pace::kFast;
  uint64_t threads_ = 0;  // How many the target has had in all.
  uint64_t kept_at_tick_ = 0;

  const EventSource* interrupt_timer_ = nullptr;
  std::optional<InterruptMeter> busy_meter_;
  std::optional<InterruptMeter> idle_meter_;
  uint64_t first_interrupts_ = 0;
};

}  // namespace flame
