flame_test(score_logs_test
  SOURCES score_logs_test.cc
  LINK common::base host::scores::import::logs flame_test_support)
target_compile_definitions(score_logs_test PRIVATE SAMPLES_DIR="${PROJECT_SOURCE_DIR}/../shared/data")
