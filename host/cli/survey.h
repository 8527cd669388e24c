#pragma once

#include <string>
#include <vector>

#include "host/cli/board_options.h"
#include "host/cli/program_options.h"
#include "host/cli/raw_output_file.h"
#include "proto/bench.pb.h"

namespace flame::host::cli {

struct SurveyPlan {
  std::vector<std::string> boards;  // As typed.
  wire::StartBench request;
  std::vector<LocalProgram> programs;  // With any, only the probes that are named run.
  bool shows_output = false;           // Of the programs, even where it gives a score.
  wire::BenchLabel label;
};

struct SurveyOutcome {
  // One for each board that disconnected or never started, and each program that gave no score.
  std::vector<std::string> failures;
  bool every_probe_ran = true;
};

// Logs in to one board after another, then runs them all at once into `output`.
SurveyOutcome run_survey(const SurveyPlan& plan, const BoardOptions& options,
                         RawOutputFile& output);

}  // namespace flame::host::cli
