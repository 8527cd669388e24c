flame_directory(HOT USES agent::os agent::perf agent::record::heap
  agent::record::uprobes agent::target common::base proto)
