flame_library(flame_agent_test_support
  SOURCES fake_host.cc relay.cc transcript.cc
  PUBLIC common::arch common::base common::net common::options common::wire proto
         flame_test_support)
target_compile_options(flame_agent_test_support PRIVATE -O0)
