flame_test(install_test
  SOURCES install_test.cc packaging_test.cc stream_loops_test.cc
  LINK common::base flame_test_support
  DEPENDS agents flamehost flameagent manuals workload-gateway-native)
list(JOIN FLAME_AGENT_ARCHS "\",\"" archs)
target_compile_definitions(install_test PRIVATE "FLAME_AGENT_ARCHS=\"${archs}\""
                           FLAME_CMAKE="${CMAKE_COMMAND}" FLAME_CPACK="${CMAKE_CPACK_COMMAND}")
