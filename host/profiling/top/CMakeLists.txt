flame_directory(USES common::base common::wire host::profiling::live host::profiling::views
  host::render host::support deps::ncurses fmt::fmt)
