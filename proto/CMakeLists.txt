file(GLOB schemas CONFIGURE_DEPENDS *.proto)
if(FLAME_AGENT_ONLY)
  # Only the host uses these, and the linker cannot drop a message's code.
  list(FILTER schemas EXCLUDE REGEX "/(analysis|cache_mark)\\.proto$")
endif()
flame_generate_messages(sources ${schemas})
flame_library(proto SOURCES ${sources} PUBLIC deps::protobuf Threads::Threads)
target_compile_options(proto PRIVATE -w)
set_target_properties(proto PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
