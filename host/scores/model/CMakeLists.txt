flame_directory(USES common::probes host::board proto)
