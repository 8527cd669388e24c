flame_directory(HOT USES agent::os agent::perf agent::target common::arch common::base common::wire
                proto)
