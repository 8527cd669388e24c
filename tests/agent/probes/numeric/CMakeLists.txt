flame_test(numeric_probes_test
  SOURCES numeric_probes_test.cc
  LINK agent::bench agent::probes flame_test_support)
