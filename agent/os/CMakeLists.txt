flame_directory(USES common::base common::probes)
