flame_directory(USES host::support deps::boost fmt::fmt)
