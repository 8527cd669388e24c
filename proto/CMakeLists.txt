set(generated ${PROJECT_BINARY_DIR}/generated)

set(schemas alloc.proto bench.proto board_facts.proto code_names.proto control.proto counting.proto
            event_list.proto event_meaning.proto network.proto off_cpu.proto recording.proto
            stress.proto)
list(TRANSFORM schemas PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE schema_paths)
list(TRANSFORM schemas REPLACE "(.*)\\.proto" "${generated}/proto/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${schema_paths}
  DEPENDS ${schema_paths})
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)

# Any change to a schema changes kProtocolVersion, so nobody has to remember to raise it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_paths})
set(schema_digest "")
foreach(path IN LISTS schema_paths)
  file(READ ${path} text)
  string(SHA256 schema_digest "${schema_digest}${text}")
endforeach()
string(SUBSTRING ${schema_digest} 0 8 schema_digest)
configure_file(version.h.in ${generated}/proto/version.h)

flame_library(flame_messages SOURCES ${sources} PUBLIC deps::protobuf Threads::Threads)
flame_library(flame_elf_identity SOURCES elf_identity.cc PRIVATE deps::mbedtls)

flame_library(flame_proto
  SOURCES packet.cc probe_settings.cc recording_file.cc recording_options.cc secure_channel.cc
          record_encoder.cc stack_table.cc token.cc
  PUBLIC flame_elf_identity flame_messages
  PRIVATE deps::boost deps::mbedtls deps::zstd)
if(NOT FLAME_AGENT_ONLY)
  set_source_files_properties(packet.cc PROPERTIES COMPILE_DEFINITIONS FLAME_HAVE_LIBDEFLATE)
  target_link_libraries(flame_proto PRIVATE deps::deflate)
endif()

flame_library(flame_network_test SOURCES network_test.cc plain_socket.cc)
target_compile_options(flame_network_test PRIVATE -Os)
