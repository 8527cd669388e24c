flame_directory(USES agent::output)
