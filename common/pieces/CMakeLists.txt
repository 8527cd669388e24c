flame_directory(USES common::base common::wire)
