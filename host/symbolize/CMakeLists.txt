flame_library(flame_symbolize
  SOURCES address_map.cc debug_info.cc demangle.cc elf_tables.cc function_names.cc line_table.cc
          plt_stubs.cc symbol_table.cc symbolizer.cc
  PUBLIC flame_binaries
  PRIVATE deps::iberty)
