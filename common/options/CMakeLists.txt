flame_directory(USES common::base proto)
