flame_directory(USES common::base common::probes host::board host::support proto)
