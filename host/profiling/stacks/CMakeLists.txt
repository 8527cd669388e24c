flame_directory(HOT USES common::base common::options common::wire host::profiling::binaries
  host::profiling::model host::profiling::symbolize host::profiling::unwind host::support
  deps::boost fmt::fmt)
