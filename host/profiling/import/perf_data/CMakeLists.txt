flame_directory(USES common::arch common::base common::wire host::profiling::binaries
  host::profiling::model host::profiling::stacks host::support deps::zstd fmt::fmt)
