flame_directory(HOT USES common::base host::profiling::model host::support fmt::fmt)
