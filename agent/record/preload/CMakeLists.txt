set(image ${CMAKE_CURRENT_BINARY_DIR}/library_image.cc)
add_custom_command(
  OUTPUT ${image}
  COMMAND ${CMAKE_COMMAND} -D LIBRARY=$<TARGET_FILE:flameheap> -D OUTPUT=${image}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS flameheap embed.cmake
  VERBATIM)
flame_directory(HOT GENERATED ${image} USES agent::heap_library agent::os agent::output agent::perf
  agent::record::heap agent::record::marked_memory common::base common::wire)
