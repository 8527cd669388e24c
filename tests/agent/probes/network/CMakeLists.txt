# Serial, since an agent runs one benchmark at a time.
flame_test(network_probe_test SOURCES network_probe_test.cc
  LINK flame_probes flame_link flame_agent_test_support DEPENDS flameagent SERIAL)
