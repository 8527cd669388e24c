flame_library(flame_live_server SOURCES live_server.cc PRIVATE deps::boost flame_support)
# It answers one request a second, and Beast takes several times as long to compile optimized.
set_source_files_properties(live_server.cc PROPERTIES COMPILE_OPTIONS -O0)

flame_library(flame_live
  SOURCES live_analysis.cc live_page.cc
  PUBLIC flame_live_server flame_link flame_recording
  PRIVATE flame_views)
