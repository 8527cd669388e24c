flame_directory(USES agent::os agent::perf agent::record::stacks agent::target
  common::base proto)
