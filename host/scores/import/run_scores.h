#pragma once

#include <optional>

#include "host/scores/import/bench_run.h"
#include "host/scores/model/scores.h"

namespace flame::host::scores::importer {

// `user_mhz` overrides the measured clock, and any that was given when the run was made.
BoardScores scores_of_run(const BenchRun& run, std::optional<double> user_mhz);

}  // namespace flame::host::scores::importer
