# Serial, since an agent runs one benchmark at a time.
flame_test(agent_bench_test
  SOURCES bench_program_test.cc runner_test.cc
  LINK agent::bench common::base common::net common::options common::wire proto
       flame_agent_test_support
  DEPENDS flameagent
  SERIAL)
