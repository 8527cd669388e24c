flame_benchmark(analysis_bench
  SOURCES analysis_bench.cc
  LINK common::wire host::profiling::import::flame host::support proto flame_test_support)
