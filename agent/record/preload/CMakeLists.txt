flame_directory(HOT USES agent::perf)
