flame_directory(HOT USES agent::output agent::perf common::base)
