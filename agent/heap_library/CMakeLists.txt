# The library that the agent preloads. It links to no C library, so that one file serves glibc and
# musl of any age, and so it takes none of the agent's settings.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" COMPILE_DEFINITIONS "" LINK_OPTIONS "")

file(GLOB library_sources CONFIGURE_DEPENDS *.cc)
add_library(flameheap MODULE ${library_sources})
target_include_directories(flameheap PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(flameheap SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(flameheap PRIVATE -O2 -g0 -Wall -Wextra -Wshadow
  -Wno-missing-field-initializers
  $<$<BOOL:${FLAME_WARNINGS_AS_ERRORS}>:-Werror> -fvisibility=hidden -ftls-model=initial-exec
  -fno-exceptions -fno-rtti -fno-builtin -fno-plt -ffunction-sections -fno-stack-protector -U_FORTIFY_SOURCE
  -fasynchronous-unwind-tables)
if(CMAKE_SYSTEM_PROCESSOR MATCHES aarch64|arm64)
  target_compile_options(flameheap PRIVATE -mno-outline-atomics)
endif()
target_link_options(flameheap PRIVATE -nostdlib -T ${CMAKE_CURRENT_SOURCE_DIR}/writable_symbols.ld
  LINKER:--build-id,--eh-frame-hdr,--gc-sections,--hash-style=both,--discard-locals
  LINKER:-z,now,-z,norelro,-z,noseparate-code,-z,nodelete)
target_link_libraries(flameheap PRIVATE gcc)

# Its layouts, for the agent.
flame_directory(HEADERS_ONLY USES common::arch)
