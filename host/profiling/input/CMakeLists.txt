flame_directory(USES common::base common::wire host::profiling::binaries
  host::profiling::import::flame host::profiling::import::gmon host::profiling::import::perf_data
  host::profiling::import::pprof host::profiling::import::text host::profiling::model host::support
  deps::zlib fmt::fmt)
