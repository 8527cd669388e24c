flame_directory(HOT USES agent::board agent::os agent::output agent::perf::events agent::symbols
  agent::target common::arch common::base common::wire common::options proto)
# Every sample passes through these, so they have to be fast, whatever the build type.
set_source_files_properties(perf_records.cc ring.cc PROPERTIES COMPILE_OPTIONS -O2)
