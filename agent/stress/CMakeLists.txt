flame_directory(USES agent::bench agent::board agent::os common::base proto)
# The work has to be fast, whatever the build type.
set_source_files_properties(work.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-lto")
