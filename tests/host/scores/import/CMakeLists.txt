flame_test(score_inputs_test
  SOURCES log_inputs_test.cc migration_test.cc released_format_test.cc run_scores_test.cc
  LINK common::wire host::scores::import host::scores::model deps::boost deps::zstd fmt::fmt
       flame_test_support)
