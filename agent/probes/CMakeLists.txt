# A score must not depend on the build type, so this directory chooses its own optimization.
string(TOUPPER "CMAKE_CXX_FLAGS_${CMAKE_BUILD_TYPE}" build_type_flags)
foreach(flags CMAKE_CXX_FLAGS ${build_type_flags})
  string(REGEX REPLACE "(^| )-(O|flto)[^ ]*" "" ${flags} "${${flags}}")
endforeach()

flame_directory(WITH_SUBDIRECTORIES USES agent::os common::base common::net common::probes proto)

get_directory_property(options COMPILE_OPTIONS)
set(lto ${options})
list(FILTER lto INCLUDE REGEX "^-flto")
list(FILTER options EXCLUDE REGEX "^-f(stack-protector|lto)")
list(PREPEND options -O2 -fno-lto -fno-stack-protector)
set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options};-Os;${lto}")

# A timed file is compiled alone, at -O2. The others are not timed, or the kernel does their work.
file(GLOB_RECURSE timed RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM timed cache.cc cache_inference.cc dhrystone.cc registry.cc network/figures.cc
     network/host_peer.cc network/network.cc numeric/numeric_probes.cc numeric/timing.cc
     system/cpu_probes.cc system/events.cc system/file_set.cc system/fileio.cc system/memory.cc)
set_source_files_properties(${timed} PROPERTIES COMPILE_OPTIONS "-O2;-fno-lto")

set(dhrystone_flags -fno-inline)
set_property(SOURCE dhrystone/unit_one.cc dhrystone/unit_two.cc
  APPEND PROPERTY COMPILE_OPTIONS ${dhrystone_flags})
set_source_files_properties(dhrystone.cc
  PROPERTIES COMPILE_DEFINITIONS "FLAME_DHRYSTONE_FLAGS=\"${dhrystone_flags}\"")

set_property(SOURCE stream.cc APPEND PROPERTY COMPILE_OPTIONS -fno-builtin)
set_source_files_properties(stream.cc
  PROPERTIES COMPILE_DEFINITIONS "FLAME_STREAM_FLAGS=\"-fno-builtin\"")

list(JOIN options " " recorded)
string(REGEX REPLACE " +" " " recorded "${CMAKE_CXX_FLAGS} ${${build_type_flags}} ${recorded}")
string(STRIP "${recorded}" recorded)
set_property(SOURCE registry.cc PROPERTY COMPILE_DEFINITIONS
  "FLAME_PROBE_COMPILER=\"$<IF:$<CXX_COMPILER_ID:GNU>,GCC,$<CXX_COMPILER_ID>> $<CXX_COMPILER_VERSION>\""
  "FLAME_PROBE_FLAGS=\"${recorded}\""
  "FLAME_PROBE_LINKAGE=\"$<IF:$<BOOL:${FLAME_AGENT_ONLY}>,static,shared>\"")
