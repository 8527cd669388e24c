flame_test(score_inputs_test
  SOURCES migration_test.cc released_format_test.cc run_scores_test.cc
  LINK deps::boost deps::zstd flame_score_inputs flame_scores)
