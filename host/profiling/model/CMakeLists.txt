flame_directory(HOT USES common::base common::options host::support deps::boost deps::re2 fmt::fmt)
