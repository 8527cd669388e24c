flame_directory(HOT USES agent::os agent::output agent::perf agent::target common::base)
