flame_directory(USES agent::os common::arch common::base common::options common::wire proto)
