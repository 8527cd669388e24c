#pragma once

#include <string>

#include "agent/perf/event_set.h"
#include "agent/output/record_writer.h"

namespace flame {

// The first and last records of a recording. `target` is the target's description.

wire::Record header_record(const EventPlan& plan, const wire::Board& board,
                           const std::string& target, uint64_t start_ns);
// Reports records that were dropped too late for a PERF_RECORD_LOST.
void report_loss(const EventSet& events, RecordWriter& writer);
void report_scarce_samples(const EventPlan& plan, const std::string& target, uint64_t throttles,
                           RecordWriter& writer);

}  // namespace flame
