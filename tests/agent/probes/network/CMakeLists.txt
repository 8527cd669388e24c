# Serial, since an agent runs one benchmark at a time.
flame_test(network_probe_test
  SOURCES network_probe_test.cc
  LINK agent::probes common::base common::net common::options common::wire host::link proto
       flame_agent_test_support
  DEPENDS flameagent
  SERIAL)
