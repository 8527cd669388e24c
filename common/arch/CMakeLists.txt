flame_directory()
