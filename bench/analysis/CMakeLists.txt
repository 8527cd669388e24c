flame_benchmark(analysis_bench SOURCES analysis_bench.cc
                LINK flame_proto flame_recording flame_test_support)
