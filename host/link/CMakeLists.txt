flame_library(flame_link
  SOURCES agent_link.cc agent_paths.cc board_address.cc open_link.cc record_session.cc transport.cc
  PUBLIC flame_proto
  PRIVATE deps::boost flame_support)
