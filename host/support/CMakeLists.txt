flame_library(flame_support
  SOURCES input_file.cc output_file.cc text.cc units.cc
  PRIVATE deps::boost flame_proto fmt::fmt)
