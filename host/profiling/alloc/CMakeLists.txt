flame_directory(USES host::link host::profiling::binaries host::profiling::import::flame
  host::profiling::spans proto)
