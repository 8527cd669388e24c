flame_test(agent_alloc_test
  SOURCES alloc_calls_test.cc
  LINK agent::record::alloc agent::record::uprobes common::base flame_test_support)
