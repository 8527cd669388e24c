flame_library(flame_formats
  SOURCES folded.cc folded_reader.cc
  PUBLIC flame_profile
  PRIVATE flame_support fmt::fmt)
