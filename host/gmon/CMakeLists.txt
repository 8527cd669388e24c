flame_library(flame_gmon
  SOURCES estimate.cc gmon_file.cc gmon_reader.cc program.cc
  PUBLIC flame_binaries flame_profile
  PRIVATE deps::boost flame_stacks flame_support flame_symbolize fmt::fmt)
