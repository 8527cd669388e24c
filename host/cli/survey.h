#pragma once

#include <string>
#include <vector>

#include "host/cli/board_options.h"
#include "host/cli/raw_output_file.h"
#include "proto/bench.pb.h"

namespace flame::host::cli {

struct SurveyPlan {
  std::vector<std::string> boards;  // As typed.
  wire::StartBench request;
  wire::BenchLabel label;
};

struct SurveyOutcome {
  std::vector<std::string> failures;  // One for each board that disconnected or never started.
  bool every_probe_ran = true;
};

// Logs in to one board after another, then runs them all at once into `output`.
SurveyOutcome run_survey(const SurveyPlan& plan, const BoardOptions& options,
                         RawOutputFile& output);

}  // namespace flame::host::cli
