cmake_minimum_required(VERSION 3.25)
project(flamehost VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(FLAME_AGENT_ONLY "Build only a static agent, as a cross build does" ${CMAKE_CROSSCOMPILING})
option(FLAME_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(FLAME_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
option(FLAME_SANITIZE "Build the unit tests and the fuzzers under ASan and UBSan; needs Clang" OFF)
option(FLAME_FUZZ "With FLAME_SANITIZE, also record the coverage that guides the fuzzers" OFF)

if(FLAME_AGENT_ONLY AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE MinSizeRel)
endif()

include(cmake/targets.cmake)
include(cmake/directories.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(proto)
flame_add_directories(common agent)
if(FLAME_SANITIZE)
  flame_add_directories(host)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/unwinding EXCLUDE_FROM_ALL) # for the unwinder's tests
  return()
endif()

add_subdirectory(toolchains)
if(NOT FLAME_AGENT_ONLY)
  flame_add_directories(host)
  add_subdirectory(packaging)
  if(FLAME_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
  else()
    add_subdirectory(tests/workloads EXCLUDE_FROM_ALL) # for the demo
  endif()
endif()
