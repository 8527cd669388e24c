flame_test(score_inputs_test
  SOURCES released_format_test.cc run_scores_test.cc
  LINK deps::boost flame_score_inputs)
