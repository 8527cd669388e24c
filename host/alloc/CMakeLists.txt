flame_library(flame_alloc SOURCES allocators.cc uprobe_placement.cc
  PUBLIC flame_binaries flame_link
  PRIVATE flame_recording flame_symbolize)
