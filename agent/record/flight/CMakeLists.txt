flame_directory(USES agent::os agent::output common::base common::wire proto)
