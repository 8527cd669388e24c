#pragma once

#include <optional>

#include "agent/perf/event_choice.h"

namespace flame::agent::perf {

// The ring size per sampled CPU, which sets how long the agent may go unscheduled. It holds about
// 250 ms of bursty records. At a steady rate it is capped at 4 MiB for all CPUs, but holds at least
// 50 ms. It never exceeds a sixteenth of the board's memory.
size_t choose_ring_bytes(const EventPlan& plan, uint64_t board_memory_bytes);
// Whether a ring of this size holds those 50 ms, and more than a few samples.
bool is_ample_ring(const EventPlan& plan, size_t ring_bytes);
size_t smallest_ring_bytes(const EventPlan& plan);
size_t largest_sample_bytes(const EventPlan& plan);
// How full a ring of this size may get before it is read.
size_t watermark_bytes(const EventPlan& plan, size_t ring_bytes);
// The least time in which a ring reaches that level. Nothing unless every event is a clock.
std::optional<uint64_t> time_to_watermark_ns(const EventPlan& plan, size_t ring_bytes);

}  // namespace flame::agent::perf
