flame_directory(PROGRAM flameagent USES agent::bench agent::os agent::probes agent::record
  agent::output agent::record::flight agent::record::preload agent::server common::base common::net common::options
  common::pieces common::probes common::wire proto)
