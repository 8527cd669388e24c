#pragma once

#include <string>
#include <vector>

#include "host/scores/model/scores.h"
#include "proto/bench.pb.h"

namespace flame::host::scores::importer {

inline constexpr size_t kMostProgramScores = 256;

// What the output of a program of the user's own says, in the light of how it ended.
struct ProgramScores {
  std::vector<Score> scores;  // Without their cores and clock, and of at most a thread a CPU.
  std::vector<std::string> warnings;
  std::string failure;   // Why no score is valid; otherwise empty.
  uint32_t threads = 1;  // The most that it says it used.
};

// For a result that has a `program`.
ProgramScores read_program_run(const wire::ProbeResult& result);

}  // namespace flame::host::scores::importer
