flame_library(flame_support
  SOURCES output_file.cc text.cc user_dirs.cc
  PRIVATE deps::boost fmt::fmt)
