flame_directory(USES common::base host::profiling::golang host::profiling::model host::support
  deps::deflate deps::elfutils deps::lzma deps::zlib deps::zstd)
