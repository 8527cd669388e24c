flame_directory(HOT USES common::base host::profiling::binaries host::profiling::golang
  host::profiling::model host::profiling::unwind deps::elfutils deps::iberty)
