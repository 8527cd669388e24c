set(generated ${PROJECT_BINARY_DIR}/generated)
set(messages ${generated}/host/pprof/profile.pb)
add_custom_command(
  OUTPUT ${messages}.cc ${messages}.h
  COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/profile.proto
  DEPENDS profile.proto)
set_source_files_properties(${messages}.cc PROPERTIES COMPILE_OPTIONS -w)

flame_library(flame_pprof
  SOURCES ${messages}.cc comments.cc locations.cc pprof_reader.cc pprof_writer.cc
  PUBLIC deps::protobuf flame_binaries flame_profile
  PRIVATE deps::boost flame_stacks flame_support flame_symbolize fmt::fmt
          deps::zlib)
