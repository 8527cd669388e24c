flame_test(agent_stress_test
  SOURCES stress_test.cc
  LINK agent::bench agent::stress common::base flame_test_support
  SERIAL)
