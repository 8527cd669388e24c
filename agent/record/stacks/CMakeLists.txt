flame_directory(HOT USES agent::os agent::perf agent::target common::arch common::base
  common::options common::wire proto)
# Every sample passes through these, so they have to be fast, whatever the build type.
set_source_files_properties(short_copy_recovery.cc stack_completer.cc
                            PROPERTIES COMPILE_OPTIONS -O2)
