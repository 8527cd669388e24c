flame_test(agent_server_test
  SOURCES rejoin_test.cc serving_test.cc
  LINK agent::server common::base common::net common::options common::wire proto
       flame_agent_test_support
  DEPENDS flameagent workloads-native
  SERIAL)
