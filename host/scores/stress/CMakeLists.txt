flame_directory(USES common::base host::board host::profiling::views host::render host::support
  host::viewer proto fmt::fmt)
