flame_directory(USES common::base common::net common::options proto)
