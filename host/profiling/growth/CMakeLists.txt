flame_directory(USES host::profiling::model)
