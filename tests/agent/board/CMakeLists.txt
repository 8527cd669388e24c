flame_test(agent_board_test
  SOURCES board_facts_test.cc
  LINK agent::board agent::perf flame_test_support)
