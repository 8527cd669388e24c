flame_test(agent_server_test
  SOURCES serving_test.cc
  LINK common::base common::net common::options common::wire proto flame_agent_test_support
  DEPENDS flameagent workloads-native
  SERIAL)
