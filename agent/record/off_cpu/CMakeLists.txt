flame_directory(USES agent::os agent::perf agent::target common::base proto)
