flame_library(flame_perf_data
  SOURCES description.cc find_by_name.cc kallsyms_loader.cc mapped_files.cc perf_data_reader.cc
          perf_profile.cc record_stream.cc records.cc spool.cc
  PUBLIC flame_binaries flame_profile
  PRIVATE deps::boost deps::zstd flame_stacks flame_support fmt::fmt)
