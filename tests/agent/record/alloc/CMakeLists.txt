flame_test(agent_alloc_test
  SOURCES alloc_calls_test.cc
  LINK agent::record::alloc common::base flame_test_support)
