flame_directory(USES common::base deps::elfutils)
