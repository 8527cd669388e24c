# The static agent's libraries, in OUTPUT_DIR/include and OUTPUT_DIR/lib. A project of its own,
# which toolchains/static_libraries.cmake builds once for each compiler.
cmake_minimum_required(VERSION 3.25)
project(flame_agent_libraries LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${OUTPUT_DIR}/lib)
separate_arguments(AGENT_FLAGS)
add_compile_options(${AGENT_FLAGS} -w)

function(optimize_for_speed)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2)
endfunction()

# Protocol Buffers
foreach(part BUILD_TESTS BUILD_PROTOC_BINARIES BUILD_SHARED_LIBS WITH_ZLIB INSTALL)
  set(protobuf_${part} OFF CACHE BOOL "")
endforeach()
add_subdirectory(${FLAME_PROTOBUF_SOURCE} protobuf EXCLUDE_FROM_ALL)
# As one file, since most of each file's time goes to the same headers. Some of them leave the
# library's macros defined, which the next would refuse.
set_target_properties(libprotobuf-lite PROPERTIES EXCLUDE_FROM_ALL OFF UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_CODE_AFTER_INCLUDE
                      "#ifdef PROTOBUF_NAMESPACE\n#include <google/protobuf/port_undef.inc>\n#endif")
file(COPY ${FLAME_PROTOBUF_SOURCE}/src/google DESTINATION ${OUTPUT_DIR}/include
     NO_SOURCE_PERMISSIONS FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN compiler EXCLUDE)
# It includes <iostream> and uses none of its objects. Constructing those links in all of the C++
# locales, a quarter of the agent, so the library and its header get the stream classes alone.
set(stream_classes "#include <istream>\n#include <ostream>\n")
file(WRITE ${PROJECT_BINARY_DIR}/streams/iostream "${stream_classes}")
target_include_directories(libprotobuf-lite PRIVATE ${PROJECT_BINARY_DIR}/streams)
set(header ${OUTPUT_DIR}/include/google/protobuf/stubs/common.h)
file(READ ${header} text)
string(REPLACE "#include <iostream>\n" "${stream_classes}" text "${text}")
file(WRITE ${header} "${text}")

# zstd. The decompressor is here for proto/ to link; the linker then drops it.
set(zstd ${FLAME_ZSTD_SOURCE}/lib)
file(GLOB sources ${zstd}/common/*.c ${zstd}/compress/*.c ${zstd}/decompress/*.c)
add_library(zstd STATIC ${sources})
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM ZSTD_TRACE=0 DYNAMIC_BMI2=0)
file(COPY ${zstd}/zstd.h ${zstd}/zstd_errors.h DESTINATION ${OUTPUT_DIR}/include)
# Every sample passes through level 1. The other levels' code is linked but never run.
file(GLOB level_one ${zstd}/compress/zstd_fast.c ${zstd}/compress/zstd_compress_sequences.c
     ${zstd}/compress/h*.c ${zstd}/compress/fse_compress.c)
optimize_for_speed(${level_one})
file(GLOB never_run ${zstd}/compress/zstd_lazy.c ${zstd}/compress/zstd_opt.c
     ${zstd}/compress/zstd_double_fast.c ${zstd}/decompress/*.c)
set_source_files_properties(${never_run} PROPERTIES COMPILE_DEFINITIONS ZSTD_NO_INLINE
                            COMPILE_OPTIONS -O0)

# Mbed TLS. A file whose feature is not configured compiles to nothing.
set(mbedtls ${FLAME_MBEDTLS_SOURCE}/library)
set(everest ${FLAME_MBEDTLS_SOURCE}/3rdparty/everest)
file(COPY ${FLAME_MBEDTLS_SOURCE}/include/mbedtls ${FLAME_MBEDTLS_SOURCE}/include/psa
     ${everest}/include/everest DESTINATION ${OUTPUT_DIR}/include NO_SOURCE_PERMISSIONS)
file(COPY_FILE ${PROJECT_SOURCE_DIR}/mbedtls_config.h ${OUTPUT_DIR}/include/mbedtls/config.h)
file(GLOB sources ${mbedtls}/*.c)
add_library(mbedtls STATIC ${sources} ${everest}/library/everest.c ${everest}/library/x25519.c
            ${everest}/library/Hacl_Curve25519_joined.c)
target_include_directories(mbedtls PRIVATE ${OUTPUT_DIR}/include ${mbedtls}
                           ${everest}/include/everest ${everest}/include/everest/kremlib)
optimize_for_speed(${mbedtls}/chacha20.c ${mbedtls}/poly1305.c)
