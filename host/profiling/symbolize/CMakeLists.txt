flame_directory(HOT USES common::base host::profiling::binaries deps::elfutils deps::iberty)
