flame_directory(USES agent::board agent::os agent::output agent::target common::base common::wire
  proto)
