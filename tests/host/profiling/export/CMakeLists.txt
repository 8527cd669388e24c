flame_test(export_test
  SOURCES folded_test.cc
  LINK host::profiling::export host::profiling::model flame_test_support)
