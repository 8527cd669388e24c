flame_test(agent_alloc_test
  SOURCES alloc_calls_test.cc heap_method_test.cc
  LINK agent::record::alloc agent::record::uprobes agent::symbols common::base flame_test_support
  DEPENDS workload-allocations-native workload-allocations-static-native
          workload-own-malloc-gnu-native workload-own-malloc-sysv-native)
