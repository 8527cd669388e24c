# One function for each kind of target, so that a directory declares only what it needs.

find_program(CCACHE ccache NO_CMAKE_FIND_ROOT_PATH)
if(CCACHE)
  # Relative paths let one cache serve every checkout. Precompiled headers need the sloppiness.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  if(FLAME_SANITIZE) # Its line tables would otherwise tie each object to one build directory.
    list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 1 CCACHE_NOHASHDIR=1)
  endif()
endif()

# Kept apart from flame_options: the programs that tests profile are linked as users link theirs.
add_library(flame_fast_linker INTERFACE)
if(NOT FLAME_AGENT_ONLY)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold FLAME_HAVE_MOLD)
  target_link_options(flame_fast_linker INTERFACE $<$<BOOL:${FLAME_HAVE_MOLD}>:-fuse-ld=mold>)
endif()

add_library(flame_options INTERFACE)
target_include_directories(flame_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(flame_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_compile_options(flame_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${FLAME_WARNINGS_AS_ERRORS}>:-Werror>)
# GCC collects its garbage from 128 MB on, which costs a large file a tenth of its time.
target_compile_options(flame_options INTERFACE
                       $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)

set(test_timeout_s 300)
if(FLAME_SANITIZE)
  set(test_timeout_s 900)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(flame_options INTERFACE ${sanitizers})
  target_compile_definitions(flame_options INTERFACE _GLIBCXX_ASSERTIONS)
  # Where a kernel places programs with 32 random bits, Clang 14's ASan would collide with them.
  target_link_options(flame_options INTERFACE ${sanitizers} -no-pie)
endif()

# Optimizing test bodies triples their compile time and speeds up nothing that matters.
set(flame_test_options -O0)

include(${CMAKE_CURRENT_LIST_DIR}/precompiled_headers.cmake)

# flame_library(NAME [HOT] SOURCES file... [PUBLIC target...] [PRIVATE target...])
# HOT is for code that tests spend their time in. Under the sanitizers, only that is optimized.
function(flame_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC flame_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  flame_use_precompiled_headers(${name} product)
  if(FLAME_FUZZ)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
  elseif(FLAME_SANITIZE AND arg_HOT)
    target_compile_options(${name} PRIVATE -O1)
  endif()
endfunction()

# flame_program(NAME SOURCES file... LINK target...): built into bin/, as it is installed.
function(flame_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE flame_options flame_fast_linker ${arg_LINK})
  flame_use_precompiled_headers(${name} product)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# flame_test_program(NAME SOURCES file... LINK target... [DEPENDS target...]): not known to CTest.
function(flame_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;DEPENDS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE flame_options flame_fast_linker ${arg_LINK} GTest::gmock)
  target_compile_options(${name} PRIVATE ${flame_test_options})
  flame_use_precompiled_headers(${name} test)
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()
endfunction()

# flame_test(NAME SOURCES file... LINK target... [DEPENDS target...] [SERIAL])
# SERIAL is for tests that sample: they need a processor to themselves.
function(flame_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "" "SOURCES;LINK;DEPENDS")
  flame_test_program(${name} SOURCES ${arg_SOURCES} LINK ${arg_LINK} GTest::gmock_main
                     DEPENDS ${arg_DEPENDS})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT ${test_timeout_s} RUN_SERIAL ${arg_SERIAL})
endfunction()

add_custom_target(fuzzers)

# flame_fuzzer(NAME SOURCES file... LINK target... [DEPENDS target...]): built into fuzz/, with a test
# that replays its seeds. Without FLAME_SANITIZE its sources are only made known to the linter.
function(flame_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;DEPENDS")
  if(FLAME_SANITIZE)
    add_executable(fuzz_${name} ${arg_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    add_dependencies(fuzzers fuzz_${name})
    if(arg_DEPENDS)
      add_dependencies(fuzz_${name} ${arg_DEPENDS})
    endif()
    add_test(NAME Fuzz.${name}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/fuzz/run ${PROJECT_BINARY_DIR} ${name} 0)
    set_tests_properties(Fuzz.${name} PROPERTIES TIMEOUT ${test_timeout_s})
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE flame_options flame_fast_linker ${arg_LINK})
endfunction()

# flame_benchmark(NAME SOURCES file... LINK target...): built into bench/.
function(flame_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE flame_options flame_fast_linker ${arg_LINK}
                        benchmark::benchmark)
  flame_use_precompiled_headers(${name} product)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

# flame_generate_messages(RESULT schema...): the .cc files that protoc writes, beside their headers.
function(flame_generate_messages result)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  string(REPLACE ${PROJECT_SOURCE_DIR} ${generated} stems "${ARGN}")
  list(TRANSFORM stems REPLACE "\\.proto$" .pb.cc OUTPUT_VARIABLE sources)
  list(TRANSFORM stems REPLACE "\\.proto$" .pb.h OUTPUT_VARIABLE headers)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(OUTPUT ${sources} ${headers} DEPENDS ${ARGN}
                     COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
