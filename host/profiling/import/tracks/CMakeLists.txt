flame_directory(HOT USES common::base common::wire host::profiling::model host::support proto)
