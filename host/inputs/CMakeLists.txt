flame_library(flame_inputs
  SOURCES gzip_reader.cc input_formats.cc input_reader.cc
  PUBLIC flame_binaries flame_profile
  PRIVATE deps::zlib
          flame_formats
          flame_perf_data
          flame_gmon
          flame_pprof
          flame_proto
          flame_recording
          flame_support
          fmt::fmt)
