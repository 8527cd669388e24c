flame_directory(USES common::base host::profiling::binaries host::profiling::model
  host::profiling::stacks host::profiling::symbolize host::profiling::unwind host::support
  deps::boost fmt::fmt)
