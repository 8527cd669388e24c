flame_directory(USES agent::board agent::os agent::perf agent::probes agent::target common::base
  common::probes proto)
