flame_directory(HOT USES common::base common::options common::wire host::board
  host::profiling::binaries host::profiling::import::heap host::profiling::import::tracks
  host::profiling::model host::profiling::stacks
  host::profiling::unwind host::support proto deps::boost deps::protobuf deps::zstd fmt::fmt)
