flame_test(agent_stacks_test
  SOURCES outer_stack_test.cc short_copy_recovery_test.cc stack_scrubber_test.cc
  LINK agent::record::stacks flame_test_support)
