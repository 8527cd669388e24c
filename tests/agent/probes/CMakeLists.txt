flame_test(memory_probes_test
  SOURCES cache_inference_test.cc memory_probes_test.cc
  LINK agent::probes common::base common::probes flame_test_support)
