# The settings of a FLAME_AGENT_ONLY build: one small static program for the compiler's target.

# Asked of the compiler, since an SDK may call its processor "cortexa53".
function(flame_detect_arch result)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_QUIET ON)
  set(archs riscv64 aarch64 armv7 x86_64)
  set(macros __riscv __aarch64__ __arm__ __x86_64__)
  set(pointer_sizes 8 8 4 8)
  foreach(arch macro pointer_size IN ZIP_LISTS archs macros pointer_sizes)
    check_symbol_exists(${macro} "" FLAME_TARGET_IS_${arch})
    if(FLAME_TARGET_IS_${arch} AND CMAKE_SIZEOF_VOID_P EQUAL pointer_size)
      set(${result} ${arch} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  list(JOIN archs ", " archs)
  message(FATAL_ERROR "The agent runs on ${archs}; ${CMAKE_C_COMPILER} builds for none of them.")
endfunction()
flame_detect_arch(FLAME_AGENT_ARCH)

if(FLAME_AGENT_ARCH STREQUAL armv7)
  # Or stat() fails on a large inode number or a date after 2038. No library is passed either type.
  add_compile_definitions(_FILE_OFFSET_BITS=64 _TIME_BITS=64)
  # Its notes are about linking with code from GCC 6.
  target_compile_options(flame_options INTERFACE -Wno-psabi)
endif()

set(FLAME_STATIC_FLAGS -ffunction-sections -fdata-sections -fno-pie -fstack-protector-strong)
add_compile_options(${FLAME_STATIC_FLAGS})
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
