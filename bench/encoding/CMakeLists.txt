flame_benchmark(encoding_benchmark
  SOURCES encoding_benchmark.cc
  LINK agent::record common::base common::options deps::zstd)
