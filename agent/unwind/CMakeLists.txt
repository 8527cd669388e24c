flame_directory(USES agent::os common::arch common::base common::wire proto deps::unwind)
