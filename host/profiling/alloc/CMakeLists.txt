flame_directory(USES common::wire host::link host::profiling::binaries host::profiling::import::flame
  host::profiling::spans proto)
