file(READ start_agent.sh script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS start_agent.sh)
configure_file(start_agent_script.h.in
               ${PROJECT_BINARY_DIR}/generated/host/link/start_agent_script.h @ONLY)

flame_library(flame_link
  SOURCES agent_link.cc agent_paths.cc bench_session.cc board_address.cc board_task.cc
          heartbeat_channel.cc child_process.cc fetch_relay.cc network_follower.cc open_link.cc
          record_session.cc ssh_link.cc transport.cc
          stress_session.cc
  PUBLIC flame_proto
  PRIVATE deps::boost deps::mbedtls flame_network_test flame_support fmt::fmt)
