flame_directory(USES host::support fmt::fmt)
