set(from ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
set(to ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
file(MAKE_DIRECTORY ${to})
add_custom_command(OUTPUT ${to}/built COMMAND ${from}/build.sh WORKING_DIRECTORY ${to}
                   DEPENDS ${from}/build.sh ${from}/program.c VERBATIM)
add_custom_target(binaries-fixtures DEPENDS ${to}/built)

flame_test(binaries_test
  SOURCES binary_finder_test.cc build_tree_test.cc elf_test.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize flame_test_support
  DEPENDS binaries-fixtures)
target_compile_definitions(binaries_test PRIVATE FIXTURES="${to}")
set_target_properties(binaries_test PROPERTIES UNITY_BUILD OFF)
