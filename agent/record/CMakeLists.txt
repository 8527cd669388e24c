flame_directory(HOT USES agent::board agent::os agent::output agent::perf agent::record::alloc
  agent::record::off_cpu agent::record::stacks agent::symbols agent::target agent::unwind
  common::arch common::base common::wire proto)
