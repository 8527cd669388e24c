flame_directory(USES agent::os agent::perf agent::record::uprobes agent::target
  common::base proto)
