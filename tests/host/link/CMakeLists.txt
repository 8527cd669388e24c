flame_test(link_test
  SOURCES agent_link_test.cc board_address_test.cc
  LINK common::base host::link flame_test_support)
