flame_test(spans_test
  SOURCES function_exits_test.cc span_filter_test.cc
  LINK common::base host::profiling::diff host::profiling::model host::profiling::spans)
