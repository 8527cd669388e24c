flame_directory(USES agent::board agent::os agent::output agent::perf agent::record::flight
  agent::record::tracks agent::target common::base common::options common::wire proto)
