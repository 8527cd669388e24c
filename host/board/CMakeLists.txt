flame_directory(USES common::arch common::base common::wire host::support proto fmt::fmt)
