flame_directory(USES common::base host::profiling::model host::support deps::boost fmt::fmt)
