flame_generate_messages(messages ${CMAKE_CURRENT_SOURCE_DIR}/profile.proto)
set_source_files_properties(${messages} PROPERTIES COMPILE_OPTIONS -w)
flame_directory(GENERATED ${messages} USES common::base common::wire host::profiling::binaries
  host::profiling::model host::profiling::stacks host::profiling::symbolize
  host::profiling::unwind host::support deps::boost fmt::fmt)
