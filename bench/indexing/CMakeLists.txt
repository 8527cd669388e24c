flame_benchmark(indexing_bench
  SOURCES indexing_bench.cc
  LINK common::base host::profiling::binaries flame_test_support)
