# The programs under faults and among strangers. See docs/production.md.
flame_test(link_faults_test SOURCES lost_link_test.cc served_board.cc strangers_test.cc
  LINK flame_agent_test_support flame_link flame_network_test
  DEPENDS flamehost flameagent workload-gateway-native)
flame_test(board_safety_test SOURCES leaving_test.cc targets_test.cc
  LINK flame_sampling flame_agent_test_support
  DEPENDS flameagent flamehost workload-awkward-native workload-family-child-native workload-threads-native
  SERIAL)
flame_test(hostile_board_test
  SOURCES hostile_board_test.cc hostile_replies.cc mock_board.cc
  LINK flame_network_test flame_proto flame_support flame_test_support
  DEPENDS flamehost)
flame_test(input_limits_test SOURCES input_limits_test.cc LINK deps::zstd flame_test_support
           DEPENDS flamehost)
flame_test(files_test SOURCES files_test.cc LINK flame_proto flame_test_support
  DEPENDS flameagent flamehost)
