flame_directory(USES agent::bench agent::board agent::counting agent::os agent::perf agent::probes
  agent::record agent::record::alloc agent::record::spans agent::stress agent::symbols
  common::arch common::base common::net common::probes common::wire proto deps::boost)
