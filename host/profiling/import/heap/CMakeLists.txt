flame_directory(HOT USES common::wire host::profiling::model host::profiling::stacks
  host::support proto deps::boost fmt::fmt)
