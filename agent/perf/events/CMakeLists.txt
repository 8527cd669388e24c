flame_directory(USES agent::board agent::os common::arch common::base common::options proto)
