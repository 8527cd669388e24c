flame_directory(USES common::base host::link host::profiling::binaries
  host::profiling::import::flame host::profiling::model host::profiling::symbolize
  host::profiling::unwind proto fmt::fmt)
