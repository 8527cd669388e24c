flame_directory(USES agent::os common::wire)
