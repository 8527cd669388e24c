flame_directory(USES common::base host::profiling::binaries host::profiling::import::pprof
  host::profiling::import::text host::profiling::model host::support deps::boost deps::zlib
  fmt::fmt)
