flame_directory(USES agent::board agent::os agent::perf agent::perf::events common::arch
  common::base)
