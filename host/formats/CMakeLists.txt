flame_library(flame_formats
  SOURCES folded.cc folded_reader.cc
  PUBLIC flame_profile
  PRIVATE deps::boost flame_support fmt::fmt)
