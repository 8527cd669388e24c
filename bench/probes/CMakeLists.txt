flame_benchmark(cache_accuracy
  SOURCES cache_accuracy.cc
  LINK agent::bench agent::board agent::probes fmt::fmt)
