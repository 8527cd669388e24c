flame_directory(HOT USES agent::os agent::perf agent::record::heap agent::record::preload
  agent::record::uprobes agent::symbols agent::target common::arch common::base proto)
