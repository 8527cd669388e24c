#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/profiling/model/measure_kind.h"
#include "host/support/units.h"

namespace flame::host::model {

using StringId = uint32_t;
using StackId = uint32_t;
using ThreadId = uint32_t;

inline constexpr StackId kEmptyStack = 0;

// The samples of one event, or the waits or allocations, as columns of equal length.
struct Measure {
  struct Row {
    uint64_t time_ns = 0;
    ThreadId thread = 0;
    uint32_t cpu = 0;
    StackId stack = kEmptyStack;
    uint64_t weight = 0;
  };

  std::string name;    // "cycles", "off-cpu"
  support::Unit unit;  // Of a weight.
  MeasureKind kind = MeasureKind::kEvent;
  uint64_t frequency_hz = 0;  // The rate asked for, or
  uint64_t period = 0;        // the events between two samples.
  // The input has no stacks; these were worked out from its counts of calls.
  bool stacks_estimated = false;

  std::vector<uint64_t> time_ns;  // Since the recording began.
  std::vector<ThreadId> thread;
  std::vector<uint32_t> cpu;
  std::vector<StackId> stack;
  std::vector<uint64_t> weight;
  std::vector<uint64_t> objects;  // The heap blocks behind each row. Empty if each row is one.

  size_t size() const { return stack.size(); }
  bool has_duration() const { return info_of(kind).has_duration; }
  Row row_at(size_t at) const { return {time_ns[at], thread[at], cpu[at], stack[at], weight[at]}; }

  void add(const Row& row) {
    time_ns.push_back(row.time_ns);
    thread.push_back(row.thread);
    cpu.push_back(row.cpu);
    stack.push_back(row.stack);
    weight.push_back(row.weight);
  }
};

// An empty one, with the name and unit of its kind.
Measure make_measure(MeasureKind kind);

uint64_t total_weight(const Measure& measure);

// Where stacks are estimated, rows are slices of microseconds. These are the samples behind them.
double estimated_samples(const Measure& measure);

// True of cpu-clock and task-clock, whose period is in nanoseconds.
bool samples_a_clock(const Measure& measure);
// The kernel keeps any event to a frequency, but only clocks and cycles tick whenever the program
// runs. Each of their samples therefore stands for 1 / frequency_hz seconds of CPU time.
bool samples_cpu_time_evenly(const Measure& measure);

// The first moment after the row.
inline uint64_t row_end_ns(const Measure& measure, size_t row) {
  return measure.time_ns[row] + (measure.has_duration() ? measure.weight[row] * base::kNsPerUs : 1);
}

void keep_rows(Measure& measure, const std::vector<bool>& passes);

// Cuts off what lies outside a range of time. A row wholly outside is left to weigh nothing.
void clip_rows(Measure& measure, uint64_t start_ns, uint64_t end_ns);

}  // namespace flame::host::model
