flame_directory(USES common::base common::probes common::wire host::scores::import::logs
  host::scores::model host::support proto deps::boost fmt::fmt)
