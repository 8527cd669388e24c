#pragma once

#include <string>
#include <vector>

#include "host/scores/import/run_clocks.h"

namespace flame::host::scores::importer {

inline constexpr const char* kMissingResults = "some results are missing";

// What makes a run's figures doubtful or incomplete: an emulator, a false clock, throttling, a busy
// board, an interruption.
void add_run_warnings(const BenchRun& run, const board::BoardDescription& board,
                      const RunClocks& clocks, BoardScores& scores);

}  // namespace flame::host::scores::importer
