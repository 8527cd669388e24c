flame_test(agent_unwind_test
  SOURCES board_unwind_test.cc
  LINK agent::unwind common::base flame_test_support
  DEPENDS workload-shares-tables-native workload-shares-static-tables-native
          workload-shares-no-tables-native)
