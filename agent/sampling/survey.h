#pragma once

#include "agent/sampling/perf_kernel.h"
#include "proto/recording.pb.h"

namespace flame {

// Tries each kind of sampling, on the first processor of each of the board's clusters. An event
// that stays silent costs a tenth of a second a cluster.
wire::SamplingFacts survey_sampling(const wire::BoardFacts& board, PerfKernel& kernel);

// This board, with its facts and what it can sample.
wire::Board survey_board();

}  // namespace flame
