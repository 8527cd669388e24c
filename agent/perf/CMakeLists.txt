flame_directory(HOT USES agent::board agent::os agent::output agent::perf::events agent::symbols
  agent::target common::arch common::base common::options proto)
