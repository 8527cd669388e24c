flame_test(agent_counting_test
  SOURCES counter_plan_test.cc
  LINK agent::counting common::base common::options flame_test_support)
