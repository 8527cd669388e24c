# The static agents, stripped, at libexec/flamehost/ARCH/flameagent of the build and install trees.
# Beside each is flameagent.debug, its symbols, with which the host names the agent's own frames.

set(layout libexec/flamehost)

if(FLAME_AGENT_ONLY)
  # Only libc calls it, which link-time optimization would not see.
  add_library(untranslated OBJECT untranslated.c)
  target_compile_options(untranslated PRIVATE -fno-lto)
  target_link_libraries(flameagent PRIVATE untranslated)

  set(directory ${PROJECT_BINARY_DIR}/${layout}/${FLAME_AGENT_ARCH})
  add_custom_command(
    OUTPUT ${directory}/flameagent ${directory}/flameagent.debug
    COMMAND ${CMAKE_COMMAND} -E make_directory ${directory}
    COMMAND ${CMAKE_STRIP} -o ${directory}/flameagent $<TARGET_FILE:flameagent>
    COMMAND ${CMAKE_STRIP} --only-keep-debug -o ${directory}/flameagent.debug
            $<TARGET_FILE:flameagent>
    DEPENDS flameagent
    VERBATIM)
  add_custom_target(agents ALL DEPENDS ${directory}/flameagent)
  install(PROGRAMS ${directory}/flameagent DESTINATION ${layout}/${FLAME_AGENT_ARCH})
  return()
endif()

set(FLAME_AGENT_ARCHS riscv64 aarch64 armv7 x86_64
    CACHE STRING "The architectures to build agents for")

set(settings -G${CMAKE_GENERATOR} -DFLAME_AGENT_ONLY=ON -DCMAKE_BUILD_TYPE=MinSizeRel
    -DPROTOC=${PROTOC} -DFLAME_BOOST_INCLUDE_DIR=${FLAME_BOOST_INCLUDE_DIR})
foreach(library PROTOBUF ZSTD MBEDTLS LIBUNWIND)
  set(FLAME_${library}_SOURCE "" CACHE PATH "The library's unpacked source; empty for Debian's")
  list(APPEND settings -DFLAME_${library}_SOURCE=${FLAME_${library}_SOURCE})
endforeach()

add_custom_target(agents ALL)
foreach(arch IN LISTS FLAME_AGENT_ARCHS)
  set(FLAME_TOOLCHAIN_${arch} "" CACHE FILEPATH "The ${arch} toolchain file; empty for Debian's GCC")
  set(toolchain "${FLAME_TOOLCHAIN_${arch}}")
  if(NOT toolchain)
    set(toolchain ${CMAKE_CURRENT_SOURCE_DIR}/${arch}.cmake)
  endif()
  if(NOT EXISTS ${toolchain})
    message(FATAL_ERROR "There is no toolchain file ${toolchain} for the ${arch} agent; check "
                        "FLAME_AGENT_ARCHS and FLAME_TOOLCHAIN_${arch}.")
  endif()

  set(agent ${PROJECT_BINARY_DIR}/${layout}/${arch}/flameagent)
  add_custom_target(agent-${arch}
    COMMAND ${CMAKE_COMMAND} -DARCH=${arch} -DBUILD_DIR=${PROJECT_BINARY_DIR}/agents/${arch}
            -DOUTPUT=${agent} "-DSETTINGS=${settings};-DCMAKE_TOOLCHAIN_FILE=${toolchain}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/build_agent.cmake
    BYPRODUCTS ${agent} ${agent}.debug
    COMMENT "Building the ${arch} agent"
    USES_TERMINAL VERBATIM)
  add_dependencies(agents agent-${arch})
  install(PROGRAMS ${agent} DESTINATION ${layout}/${arch})
  install(FILES ${agent}.debug DESTINATION ${layout}/${arch})
endforeach()
