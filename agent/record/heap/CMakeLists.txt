flame_directory(HOT USES agent::os agent::output agent::perf agent::record::marked_memory
  agent::target common::base common::wire)
