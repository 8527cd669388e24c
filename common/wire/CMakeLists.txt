flame_directory(HOT USES common::base proto deps::boost deps::protobuf deps::zstd)
# Every sample passes through it, so it has to be fast, whatever the build type.
set_source_files_properties(sample_encoder.cc PROPERTIES COMPILE_OPTIONS -O2)
if(NOT FLAME_AGENT_ONLY)
  target_compile_definitions(${target} PRIVATE FLAME_HAVE_LIBDEFLATE)
  target_link_libraries(${target} PRIVATE deps::deflate)
endif()
