flame_test(options_test
  SOURCES recording_options_test.cc trigger_test.cc
  LINK common::base common::options common::wire flame_test_support)
