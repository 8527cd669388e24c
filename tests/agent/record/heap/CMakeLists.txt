flame_test(agent_heap_test
  SOURCES heap_test.cc
  LINK agent::os agent::output agent::perf agent::record::heap common::base common::wire proto
       flame_agent_test_support)
