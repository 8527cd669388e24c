flame_test(agent_off_cpu_test
  SOURCES off_cpu_accounting_test.cc wakers_test.cc
  LINK agent::record::off_cpu flame_test_support)
