flame_test(agent_flight_test
  SOURCES flight_test.cc
  LINK agent::os agent::output agent::record::flight common::base common::wire proto
       flame_agent_test_support)
