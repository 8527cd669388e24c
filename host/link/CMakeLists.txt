flame_library(flame_link
  SOURCES agent_link.cc agent_paths.cc bench_session.cc board_address.cc board_task.cc
          fetch_relay.cc open_link.cc record_session.cc transport.cc
  PUBLIC flame_proto
  PRIVATE deps::boost flame_support)
