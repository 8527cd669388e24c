flame_benchmark(encoding_benchmark SOURCES encoding_benchmark.cc LINK flame_sampling deps::zstd)
