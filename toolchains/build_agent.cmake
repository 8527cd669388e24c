# cmake -DARCH=... -DBUILD_DIR=... -DOUTPUT=... -DSETTINGS=... -P build_agent.cmake
# Builds one static agent in a build tree of its own, since a tree has only one compiler.
cmake_minimum_required(VERSION 3.25)

function(run)
  execute_process(COMMAND ${CMAKE_COMMAND} ${ARGN} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The ${ARCH} agent did not build; the cause is above.")
  endif()
endfunction()

# The enclosing build is running jobs too, so take fewer than Ninja would.
if(NOT DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  set(ENV{CMAKE_BUILD_PARALLEL_LEVEL} ${cores})
endif()

# A configured tree would ignore another toolchain, so new settings start a new one.
string(SHA1 digest "${SETTINGS}")
set(configured ${BUILD_DIR}/configured-${digest})
if(NOT EXISTS ${configured})
  file(REMOVE_RECURSE ${BUILD_DIR})
  run(-S ${CMAKE_CURRENT_LIST_DIR}/.. -B ${BUILD_DIR} --no-warn-unused-cli ${SETTINGS})
  file(TOUCH ${configured})
endif()
run(--build ${BUILD_DIR})

set(built ${BUILD_DIR}/libexec/flamehost/${ARCH}/flameagent)
if(NOT EXISTS ${built})
  message(FATAL_ERROR "FLAME_TOOLCHAIN_${ARCH} names a toolchain for another architecture.")
endif()
run(-E copy_if_different ${built} ${OUTPUT})
run(-E copy_if_different ${built}.debug ${OUTPUT}.debug)
