# The programs under faults and among strangers. See docs/production.md.
flame_test(link_faults_test
  SOURCES lost_link_test.cc outage_test.cc served_board.cc strangers_test.cc
  LINK common::arch common::base common::net common::options common::wire host::link proto
       nlohmann_json::nlohmann_json flame_agent_test_support
  DEPENDS flamehost flameagent workload-gateway-native workload-wander-native)
flame_test(board_safety_test
  SOURCES leaving_test.cc targets_test.cc
  LINK agent::target common::base common::net common::options common::wire proto
       flame_agent_test_support
  DEPENDS flameagent flamehost workload-awkward-native workload-family-child-native
          workload-threads-native
  SERIAL)
flame_test(hostile_board_test
  SOURCES cache_test.cc hostile_board_test.cc hostile_replies.cc mock_board.cc
  LINK common::base common::net common::wire host::profiling::model host::support proto
       flame_test_support
  DEPENDS flamehost)
flame_test(input_limits_test
  SOURCES input_limits_test.cc
  LINK common::base deps::zstd flame_test_support
  DEPENDS flamehost)
flame_test(large_inputs_test
  SOURCES large_inputs_test.cc
  LINK common::base common::wire deps::zstd proto flame_test_support
  DEPENDS flameagent flamehost workload-prefork-native)
flame_test(files_test
  SOURCES files_test.cc
  LINK common::base common::net common::wire proto flame_test_support
  DEPENDS flameagent flamehost workload-wander-native)
flame_test(privacy_test
  SOURCES privacy_test.cc
  LINK common::base common::wire proto flame_test_support
  DEPENDS agents flameagent flamehost workload-threads-native workload-wander-native)
