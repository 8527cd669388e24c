flame_directory(USES agent::board agent::os agent::perf agent::perf::events agent::target
  common::arch common::base proto)
