#pragma once

#include "agent/perf/perf_kernel.h"
#include "proto/recording.pb.h"

namespace flame::agent::perf {

// Tries each kind of sampling on the first CPU of each of the board's clusters. An event that
// delivers no sample costs 100 ms per cluster.
wire::SamplingFacts survey_sampling(const wire::BoardFacts& board, PerfKernel& kernel);

// This board, with its facts and what it can sample.
wire::Board survey_board();

}  // namespace flame::agent::perf
