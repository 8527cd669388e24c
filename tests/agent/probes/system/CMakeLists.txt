flame_test(system_probes_test SOURCES system_probes_test.cc LINK flame_bench_runner flame_test_support
  SERIAL)
