# A score must not depend on the build type, so this directory chooses its own optimization.
string(TOUPPER "CMAKE_CXX_FLAGS_${CMAKE_BUILD_TYPE}" build_type_flags)
foreach(flags CMAKE_CXX_FLAGS ${build_type_flags})
  string(REGEX REPLACE "(^| )-(O|flto)[^ ]*" "" ${flags} "${${flags}}")
endforeach()

flame_library(flame_probes
  SOURCES registry.cc
          coremark.cc coremark/crc.cc coremark/list.cc coremark/matrix.cc coremark/text.cc
          dhrystone.cc dhrystone/unit_one.cc dhrystone/unit_two.cc
          cache.cc cache_chains.cc cache_inference.cc cache_sweep.cc footprint.cc stream.cc
  PUBLIC flame_proto flame_agent_support)

get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "^-fstack-protector")
list(PREPEND options -O2 -fno-lto -fno-stack-protector)
set_target_properties(flame_probes PROPERTIES COMPILE_OPTIONS "${options}")

add_subdirectory(numeric)
add_subdirectory(system)
add_subdirectory(network)

# These are not timed.
set_source_files_properties(cache.cc cache_inference.cc dhrystone.cc registry.cc
  PROPERTIES COMPILE_OPTIONS -Os)

set(dhrystone_flags -fno-inline)
set_source_files_properties(dhrystone/unit_one.cc dhrystone/unit_two.cc
  PROPERTIES COMPILE_OPTIONS ${dhrystone_flags})
set_source_files_properties(dhrystone.cc
  PROPERTIES COMPILE_DEFINITIONS "FLAME_DHRYSTONE_FLAGS=\"${dhrystone_flags}\"")

set_source_files_properties(stream.cc PROPERTIES COMPILE_OPTIONS -fno-builtin
  COMPILE_DEFINITIONS "FLAME_STREAM_FLAGS=\"-fno-builtin\"")

list(JOIN options " " recorded)
string(REGEX REPLACE " +" " " recorded "${CMAKE_CXX_FLAGS} ${${build_type_flags}} ${recorded}")
string(STRIP "${recorded}" recorded)
set_property(SOURCE registry.cc PROPERTY COMPILE_DEFINITIONS
  "FLAME_PROBE_COMPILER=\"$<IF:$<CXX_COMPILER_ID:GNU>,GCC,$<CXX_COMPILER_ID>> $<CXX_COMPILER_VERSION>\""
  "FLAME_PROBE_FLAGS=\"${recorded}\""
  "FLAME_PROBE_LINKAGE=\"$<IF:$<BOOL:${FLAME_AGENT_ONLY}>,static,shared>\"")

flame_library(flame_bench_runner SOURCES board_claim.cc clock.cc pinned_run.cc resources.cc runner.cc
  PUBLIC flame_probes PRIVATE flame_sampling)
target_compile_options(flame_bench_runner PRIVATE -Os)
