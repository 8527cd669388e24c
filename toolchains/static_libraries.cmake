# Sets FLAME_STATIC_LIBRARIES to a directory with protobuf-lite, zstd and Mbed TLS for this compiler,
# and FLAME_STATIC_LIBUNWIND to one with libunwind. Builds each if the cache has none. Debian 12
# packages no riscv64 libraries, nor does an SDK have these versions.

# flame_library_source(VARIABLE PACKAGE HEADER PATTERN WANTED): points VARIABLE at the user's
# sources or else Debian's, and checks that their HEADER has a line with PATTERN.
function(flame_library_source variable package header pattern wanted)
  set(${variable} "" CACHE PATH "The unpacked source of ${wanted}; empty for Debian's")
  set(directory "${${variable}}")
  if(NOT directory)
    flame_debian_archive(directory "Or unpack ${wanted} and pass -D${variable}=DIR."
                         source bookworm ${package})
  endif()
  set(found "")
  if(EXISTS ${directory}/${header})
    file(STRINGS ${directory}/${header} found REGEX "${pattern}")
  endif()
  if(NOT found)
    message(FATAL_ERROR "${variable} should be the top directory of the source of ${wanted}, but "
                        "${directory}/${header} is missing or of another version.")
  endif()
  set(${variable} ${directory} PARENT_SCOPE)
endfunction()

# A digest of all that decides what the libraries hold, and of nothing that names the checkout.
# The further arguments are the sources' directories.
function(flame_static_libraries_key result recipe)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} --version OUTPUT_VARIABLE inputs)
  foreach(language C CXX)
    foreach(setting COMPILER COMPILER_ARG1 COMPILER_TARGET FLAGS)
      list(APPEND inputs "${CMAKE_${language}_${setting}}")
    endforeach()
  endforeach()
  list(APPEND inputs "${CMAKE_SYSROOT}" "${FLAME_STATIC_FLAGS}")
  list(TRANSFORM ARGN APPEND /* OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files ${recipe}/* ${patterns})
  set(digests "")
  foreach(file IN LISTS files CMAKE_TOOLCHAIN_FILE)
    file(SHA1 ${file} digest)
    list(APPEND digests ${digest})
  endforeach()
  list(SORT digests)
  string(SHA1 key "${inputs};${digests}")
  string(SUBSTRING ${key} 0 16 key)
  set(${result} ${key} PARENT_SCOPE)
endfunction()

function(flame_build_static_libraries recipe prefix)
  message(STATUS "Building the ${FLAME_AGENT_ARCH} agent's libraries, once, into ${prefix}")
  set(work ${prefix}.partial)
  file(REMOVE_RECURSE ${work})
  list(JOIN FLAME_STATIC_FLAGS " " flags)
  set(settings -DOUTPUT_DIR=${work}/prefix -DCMAKE_BUILD_TYPE=MinSizeRel "-DAGENT_FLAGS=${flags}")
  foreach(name CMAKE_TOOLCHAIN_FILE CMAKE_SYSROOT CMAKE_C_FLAGS CMAKE_CXX_FLAGS CMAKE_MAKE_PROGRAM
               FLAME_PROTOBUF_SOURCE FLAME_ZSTD_SOURCE FLAME_MBEDTLS_SOURCE FLAME_LIBUNWIND_SOURCE
               FLAME_AGENT_ARCH)
    if(${name})
      list(APPEND settings "-D${name}=${${name}}")
    endif()
  endforeach()
  # A Yocto SDK names its compilers in the environment, with arguments, not in its toolchain file.
  string(STRIP "${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1}" c_compiler)
  string(STRIP "${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_ARG1}" cxx_compiler)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env CC=${c_compiler} CXX=${cxx_compiler}
                          ${CMAKE_COMMAND} -S ${recipe} -B ${work} -G ${CMAKE_GENERATOR} -Wno-dev
                          --no-warn-unused-cli ${settings}
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${work} OUTPUT_VARIABLE log ERROR_VARIABLE log
                  RESULT_VARIABLE failed)
  if(failed)
    message(NOTICE "${log}")
    message(FATAL_ERROR "The ${FLAME_AGENT_ARCH} agent's libraries did not build in ${work}.")
  endif()
  file(RENAME ${work}/prefix ${prefix})
  file(REMOVE_RECURSE ${work})
endfunction()

# flame_cached_build(RESULT RECIPE HEADER source...): RECIPE is a directory here; HEADER, one it installs.
function(flame_cached_build result name header)
  set(recipe ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
  flame_static_libraries_key(key ${recipe} ${ARGN})
  set(prefix ${FLAME_BUILD_CACHE}/${name}/${FLAME_AGENT_ARCH}-${key})
  file(LOCK ${prefix}.lock GUARD FUNCTION)
  if(NOT EXISTS ${prefix})
    flame_build_static_libraries(${recipe} ${prefix})
  endif()
  # The header is among them so that a deleted cache is built again, not missed by the linker.
  file(GLOB inputs ${recipe}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} ${prefix}/include/${header})
  set(${result} ${prefix} PARENT_SCOPE)
endfunction()

function(flame_find_static_libraries result)
  # Generated code works only with the runtime of protoc's own release: 3.21.x is 3021xxx.
  execute_process(COMMAND ${PROTOC} --version OUTPUT_VARIABLE protoc_version)
  string(REGEX MATCH "([0-9]+)\\.([0-9]+)" release "${protoc_version}")
  math(EXPR number "${CMAKE_MATCH_1} * 1000 + ${CMAKE_MATCH_2}")
  flame_library_source(FLAME_PROTOBUF_SOURCE protobuf src/google/protobuf/stubs/common.h
                       "define GOOGLE_PROTOBUF_VERSION ${number}"
                       "Protocol Buffers ${release} (the release of ${PROTOC})")
  flame_library_source(FLAME_ZSTD_SOURCE libzstd lib/zstd.h
                       "define ZSTD_VERSION_MINOR +[5-9]" "zstd 1.5 or later")
  flame_library_source(FLAME_MBEDTLS_SOURCE mbedtls include/mbedtls/version.h
                       "define MBEDTLS_VERSION_STRING +\"2\\.28\\." "Mbed TLS 2.28")

  flame_cached_build(prefix libraries zstd.h ${FLAME_PROTOBUF_SOURCE}/src ${FLAME_ZSTD_SOURCE}/lib
                     ${FLAME_MBEDTLS_SOURCE}/include ${FLAME_MBEDTLS_SOURCE}/library)
  set(${result} ${prefix} PARENT_SCOPE)
endfunction()

function(flame_find_static_libunwind result)
  flame_library_source(FLAME_LIBUNWIND_SOURCE libunwind configure.ac "pkg_minor, 6" "libunwind 1.6")
  flame_cached_build(prefix libunwind libunwind.h ${FLAME_LIBUNWIND_SOURCE}/include
                     ${FLAME_LIBUNWIND_SOURCE}/src)
  set(${result} ${prefix} PARENT_SCOPE)
endfunction()

flame_find_static_libraries(FLAME_STATIC_LIBRARIES)
flame_find_static_libunwind(FLAME_STATIC_LIBUNWIND)
