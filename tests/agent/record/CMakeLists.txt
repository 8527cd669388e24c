flame_test(agent_record_test
  SOURCES ring_test.cc true_shares_test.cc
  LINK agent::os agent::perf agent::record agent::record::stacks agent::target common::base
       common::wire proto flame_agent_test_support)
flame_test(agent_recording_test
  SOURCES recording_test.cc
  LINK common::base common::net common::options common::wire proto flame_agent_test_support
  DEPENDS flameagent workload-family-native workload-family-child-native workload-in-kernel-native
          workload-libplugin.so-native workload-shares-native workload-threads-native
  SERIAL)
