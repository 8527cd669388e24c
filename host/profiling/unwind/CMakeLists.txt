flame_directory(HOT NO_UNITY WITH_SUBDIRECTORIES USES common::arch common::base
  host::profiling::binaries host::profiling::golang deps::boost deps::elfutils)
