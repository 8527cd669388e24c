flame_directory(USES common::base common::wire host::profiling::import::flame host::support proto
  fmt::fmt)
