flame_directory(USES common::arch common::base common::net common::probes common::wire host::support
  proto deps::boost deps::mbedtls fmt::fmt)

file(READ start_agent.sh script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS start_agent.sh)
configure_file(start_agent_script.h.in
               ${PROJECT_BINARY_DIR}/generated/host/link/start_agent_script.h @ONLY)
