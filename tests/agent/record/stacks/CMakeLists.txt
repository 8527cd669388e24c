flame_test(agent_stacks_test
  SOURCES outer_stack_test.cc short_copy_recovery_test.cc stack_completion_test.cc
          stack_scrubber_test.cc
  LINK agent::board agent::perf agent::record::stacks common::options flame_test_support
  DEPENDS workload-large-frame-native)
