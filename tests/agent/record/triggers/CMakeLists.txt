flame_test(agent_triggers_test
  SOURCES latch_test.cc
  LINK agent::record::triggers)
