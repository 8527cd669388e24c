flame_library(flame_score_inputs
  SOURCES bench_run.cc migration.cc run_clocks.cc run_scores.cc run_warnings.cc score_inputs.cc
  PUBLIC flame_board_description flame_proto
  PRIVATE deps::boost flame_score_logs flame_support fmt::fmt)
