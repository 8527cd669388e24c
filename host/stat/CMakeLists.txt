flame_directory(USES common::base common::options host::link host::support proto fmt::fmt)
