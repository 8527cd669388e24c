#pragma once

#include <string>

#include "agent/output/record_writer.h"
#include "agent/perf/event_set.h"

namespace flame::agent::record {

// The first and last records of a recording. `target` is the target's description.

wire::Record header_record(const perf::EventPlan& plan, const wire::Board& board,
                           const std::string& target, uint64_t start_ns);
// Reports records that were dropped too late for a PERF_RECORD_LOST.
void report_loss(const perf::EventSet& events, output::RecordWriter& writer);
void report_scarce_samples(const perf::EventPlan& plan, const std::string& target,
                           uint64_t throttles, output::RecordWriter& writer);

}  // namespace flame::agent::record
