flame_directory(USES agent::board agent::os agent::output agent::perf agent::perf::events
  agent::target common::base proto)
