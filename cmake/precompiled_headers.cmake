# The libraries' headers that most files include are parsed once: that saves GCC over a second a
# file. It saves Clang little, and Clang's result would tie ccache's objects to one checkout.

set(flame_common_headers
    algorithm array atomic charconv chrono cmath deque filesystem functional map memory mutex
    optional set span sstream string thread unordered_map vector
    google/protobuf/extension_set.h google/protobuf/generated_message_util.h google/protobuf/map.h)

# Those of ARGN that change the code that is compiled, and that the whole build does not have.
function(flame_own_options result)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(usual UNIX_COMMAND "${CMAKE_CXX_FLAGS_${type}}")
  get_directory_property(everywhere COMPILE_OPTIONS)
  list(REMOVE_ITEM ARGN ${usual} ${everywhere})
  list(FILTER ARGN INCLUDE REGEX "^-[Ofgm]")
  set(${result} "${ARGN}" PARENT_SCOPE)
endfunction()

# GCC takes a precompiled header only with the options that made it, so a target or a file with
# others goes without.
function(flame_reuse_headers target headers)
  get_target_property(wanted ${headers} COMPILE_OPTIONS)
  get_target_property(found ${target} COMPILE_OPTIONS)
  flame_own_options(wanted ${wanted})
  flame_own_options(found ${found})
  if(NOT found STREQUAL wanted)
    return()
  endif()
  target_precompile_headers(${target} REUSE_FROM ${headers})
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${headers},COMPILE_DEFINITIONS>)
  target_include_directories(${target} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:deps::protobuf,INTERFACE_INCLUDE_DIRECTORIES>)

  get_target_property(directory ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
    get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    flame_own_options(options ${options})
    if(options)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                                  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

# flame_precompile(KIND HEADERS header... LINK target... [OPTIONS option...]), for the targets that
# asked for that KIND.
function(flame_precompile kind)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINK;OPTIONS")
  set(name flame_${kind}_headers)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE flame_options ${arg_LINK})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  list(TRANSFORM arg_HEADERS REPLACE ".+" "<\\0>")
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  get_property(targets GLOBAL PROPERTY FLAME_USERS_OF_${kind}_HEADERS)
  foreach(target IN LISTS targets)
    flame_reuse_headers(${target} ${name})
  endforeach()
endfunction()

function(flame_precompile_all)
  set(headers ${flame_common_headers})
  set(libraries deps::protobuf)
  if(NOT FLAME_AGENT_ONLY)
    list(APPEND headers fmt/format.h)
    list(APPEND libraries fmt::fmt)
  endif()
  flame_precompile(product HEADERS ${headers} LINK ${libraries})
  if(FLAME_BUILD_TESTS)
    flame_precompile(test HEADERS ${headers} gmock/gmock.h gtest/gtest.h
                     LINK ${libraries} GTest::gmock OPTIONS ${flame_test_options})
  endif()
endfunction()

# flame_use_precompiled_headers(TARGET product|test)
function(flame_use_precompiled_headers target kind)
  set_property(GLOBAL APPEND PROPERTY FLAME_USERS_OF_${kind}_HEADERS ${target})
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # A header that GCC refuses only costs time.
  target_compile_options(flame_options INTERFACE -Wno-error=invalid-pch)
  # At the end, when every target has its options.
  cmake_language(DEFER CALL flame_precompile_all)
endif()
