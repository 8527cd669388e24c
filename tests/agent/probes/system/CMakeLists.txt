flame_test(system_probes_test
  SOURCES system_probes_test.cc
  LINK agent::bench agent::probes common::base flame_test_support
  SERIAL)
