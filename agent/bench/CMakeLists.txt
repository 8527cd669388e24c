flame_directory(USES agent::board agent::os agent::perf agent::probes common::base common::probes
  proto)
