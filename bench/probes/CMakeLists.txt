flame_benchmark(cache_accuracy SOURCES cache_accuracy.cc LINK flame_bench_runner fmt::fmt)
