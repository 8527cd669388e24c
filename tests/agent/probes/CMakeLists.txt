flame_test(memory_probes_test SOURCES cache_inference_test.cc memory_probes_test.cc LINK flame_probes)
# Serial, since an agent runs one benchmark at a time.
flame_test(agent_bench_test SOURCES bench_program_test.cc runner_test.cc
  LINK flame_bench_runner flame_agent_test_support DEPENDS flameagent SERIAL)
add_subdirectory(numeric)
add_subdirectory(system)
add_subdirectory(network)
