flame_benchmark(perf_script_bench
  SOURCES perf_script_bench.cc
  LINK common::base host::profiling::export host::profiling::import::text fmt::fmt
       flame_test_support)
