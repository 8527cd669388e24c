# libunwind for the static agent, in OUTPUT_DIR/include and OUTPUT_DIR/lib: only its remote
# interface, and of that only what agent/unwind calls. A project of its own, as ../libraries is.
cmake_minimum_required(VERSION 3.25)
project(flame_agent_libunwind LANGUAGES C)

set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${OUTPUT_DIR}/lib)
separate_arguments(AGENT_FLAGS)
add_compile_options(${AGENT_FLAGS} -w)

set(top ${FLAME_LIBUNWIND_SOURCE})
string(REPLACE riscv64 riscv arch ${FLAME_AGENT_ARCH})
string(REPLACE armv7 arm arch ${arch})

# The source package's own copies of the generated headers are for x86_64, so they are made anew.
set(include ${PROJECT_BINARY_DIR}/include)
file(COPY ${top}/include/ DESTINATION ${include} NO_SOURCE_PERMISSIONS)
set(PKG_MAJOR 1)
set(PKG_MINOR 6)
foreach(header libunwind.h libunwind-common.h tdep/libunwind_i.h)
  file(REMOVE ${include}/${header})
  configure_file(${top}/include/${header}.in ${include}/${header} @ONLY)
endforeach()
file(WRITE ${include}/config.h "")
file(COPY ${include}/libunwind.h ${include}/libunwind-common.h ${include}/libunwind-dynamic.h
     ${include}/libunwind-${arch}.h DESTINATION ${OUTPUT_DIR}/include)

set(of_arch Gapply_reg_state Gcreate_addr_space Gglobal Ginit_remote Greg_states_iterate Gregs)
set(of_arch_aarch64 Gstash_frame)
set(of_arch_arm Gex_tables Gos-linux Gstash_frame Gstep)
set(of_arch_x86_64 Gos-linux Gstash_frame)
list(APPEND of_arch ${of_arch_${arch}})
list(TRANSFORM of_arch PREPEND ${arch}/)
set(sources ${of_arch} dwarf/Gexpr dwarf/Gfde dwarf/Gfind_proc_info-lsb dwarf/Gparser dwarf/Gpe
    dwarf/global mi/Gdestroy_addr_space mi/Gget_accessors mi/Gget_reg mi/init mi/mempool)
list(TRANSFORM sources REPLACE ".+" "${top}/src/\\0.c")

add_library(unwind STATIC ${sources} not_remote.c)
target_include_directories(unwind PRIVATE ${include} ${include}/tdep-${arch} ${top}/src)
target_compile_definitions(unwind PRIVATE _GNU_SOURCE UNW_REMOTE_ONLY HAVE_ELF_H HAVE_ENDIAN_H
                           HAVE_LINK_H HAVE__BUILTIN_UNREACHABLE PACKAGE_STRING="libunwind"
                           PACKAGE_BUGREPORT="")
