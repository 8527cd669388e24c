flame_directory(HOT USES host::profiling::model host::profiling::stacks host::support
  proto deps::boost fmt::fmt)
