flame_directory(USES agent::os agent::output agent::target common::base proto)
