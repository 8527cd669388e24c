flame_directory(USES common::base common::options host::profiling::golang host::profiling::model
  host::support deps::deflate deps::elfutils deps::lzma deps::mbedtls deps::zlib deps::zstd)
