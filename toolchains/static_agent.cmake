# The settings of a FLAME_AGENT_ONLY build: one small static program for the compiler's target.

# Asked of the compiler and of common/arch, since an SDK may call its processor "cortexa53".
function(flame_detect_arch result)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(library ${PROJECT_BINARY_DIR}/CMakeFiles/native_arch.a)
  try_compile(is_known SOURCE_FROM_CONTENT native_arch.cc [[
      #include "common/arch/arch.h"
      #define QUOTED(name) #name
      #define NAME_OF(macro) QUOTED(macro)
      const char* native_arch = "\nnative arch: " NAME_OF(FLAME_NATIVE_ARCH) "\n";
    ]] CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR} NO_CACHE
    COPY_FILE ${library} OUTPUT_VARIABLE output)
  if(NOT is_known)
    message(FATAL_ERROR "${CMAKE_CXX_COMPILER} cannot build the agent:\n${output}")
  endif()
  file(STRINGS ${library} line REGEX "^native arch: " LIMIT_COUNT 1)
  string(REPLACE "native arch: " "" arch "${line}")
  set(${result} ${arch} PARENT_SCOPE)
endfunction()
flame_detect_arch(FLAME_AGENT_ARCH)

if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Or stat() fails on a large inode number or a date after 2038. No library is passed either type.
  add_compile_definitions(_FILE_OFFSET_BITS=64 _TIME_BITS=64)
  # Its notes are about linking with code from GCC 6.
  target_compile_options(flame_options INTERFACE -Wno-psabi)
endif()

set(FLAME_STATIC_FLAGS -ffunction-sections -fdata-sections -fno-pie -fstack-protector-strong)
add_compile_options(${FLAME_STATIC_FLAGS})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It saves 150 kB, which keeps the agents within their limits.
  add_compile_options(-flto)
  add_link_options(-flto=auto ${FLAME_STATIC_FLAGS})
endif()
# On riscv64, -pthread also brings libatomic, which GCC 12 calls for atomics of one byte.
add_link_options(-static -no-pie -pthread LINKER:--gc-sections LINKER:--build-id)

if(FLAME_AGENT_ARCH STREQUAL x86_64)
  # The largest agent. gold folds its identical functions into one, which saves 32 kB.
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-fuse-ld=gold;LINKER:--icf=all" FLAME_HAVE_GOLD)
  if(FLAME_HAVE_GOLD)
    add_link_options(-fuse-ld=gold LINKER:--icf=all)
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/never_called.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/static_libraries.cmake)
