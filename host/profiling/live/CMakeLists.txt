flame_directory(USES common::base host::link host::profiling::import::flame host::profiling::views
  host::support deps::boost)
# It answers one request a second, and Beast takes several times as long to compile optimized.
set_source_files_properties(live_server.cc PROPERTIES COMPILE_OPTIONS -O0)
