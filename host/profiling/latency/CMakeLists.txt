flame_directory(USES host::profiling::model host::render host::support deps::boost fmt::fmt)
