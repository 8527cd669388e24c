flame_directory(USES common::base host::profiling::model host::render host::support fmt::fmt)
