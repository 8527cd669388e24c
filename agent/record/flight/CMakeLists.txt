flame_directory(USES proto)
