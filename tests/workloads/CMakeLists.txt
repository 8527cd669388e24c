# Programs whose profile is known, in workloads/ARCH/{unstripped,stripped}/ of the build directory.
# Targets: workloads-ARCH, where ARCH may be native, and workload-NAME-ARCH for one.
# They are custom commands, so that no flag of the project's own build reaches them.

file(GLOB headers CONFIGURE_DEPENDS *.h gateway/*.h ${PROJECT_SOURCE_DIR}/include/*.h)

# workload(NAME SOURCES file... [FLAGS flag...]), with the caller's arch, cc, cxx and strip.
function(workload name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(compiler ${cc})
  if(arg_SOURCES MATCHES "\\.cc$")
    set(compiler ${cxx})
  endif()
  set(directory ${PROJECT_BINARY_DIR}/workloads/${arch})
  add_custom_command(
    OUTPUT ${directory}/stripped/${name} ${directory}/unstripped/${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${directory}/stripped ${directory}/unstripped
    COMMAND ${compiler} -O2 -g -Wall -Wextra -fomit-frame-pointer ${arg_SOURCES} ${arg_FLAGS}
            -o ${directory}/unstripped/${name}
    COMMAND ${strip} -o ${directory}/stripped/${name} ${directory}/unstripped/${name}
    DEPENDS ${arg_SOURCES} ${headers}
    COMMENT "Building workload ${name} for ${arch}"
    VERBATIM)
  add_custom_target(workload-${name}-${arch} DEPENDS ${directory}/stripped/${name})
  add_dependencies(workloads-${arch} workload-${name}-${arch})
endfunction()

# go_workload(NAME SOURCE GOARCH), with the caller's arch and strip. Go compiles its runtime for each
# other architecture, which takes seconds.
function(go_workload name source goarch)
  set(directory ${PROJECT_BINARY_DIR}/workloads/${arch})
  add_custom_command(
    OUTPUT ${directory}/stripped/${name} ${directory}/unstripped/${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${directory}/stripped ${directory}/unstripped
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOARCH=${goarch} GOCACHE=${PROJECT_BINARY_DIR}/go-cache
            go build -o ${directory}/unstripped/${name} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    COMMAND ${strip} -o ${directory}/stripped/${name} ${directory}/unstripped/${name}
    DEPENDS ${source}
    COMMENT "Building workload ${name} for ${arch}"
    VERBATIM)
  add_custom_target(workload-${name}-${arch} DEPENDS ${directory}/stripped/${name})
  add_dependencies(workloads-${arch} workload-${name}-${arch})
endfunction()

function(workloads arch cc cxx strip)
  add_custom_target(workloads-${arch})
  workload(allocations SOURCES allocations.cc FLAGS -pthread)
  workload(allocations-static SOURCES allocations.cc FLAGS -pthread -static)
  workload(allocations-pooled SOURCES allocations.cc FLAGS -pthread -DPOOLED_NEW)
  workload(sessions SOURCES sessions.cc)
  workload(heap-paths SOURCES heap_paths.c FLAGS -pthread)
  workload(libheap-plugin.so SOURCES heap_plugin.cc FLAGS -shared -fPIC)
  workload(gateway SOURCES gateway/main.c gateway/bus.c gateway/analysis.c gateway/uplink.c FLAGS -lm)
  workload(threads SOURCES threads.c FLAGS -pthread)
  workload(awkward SOURCES awkward.c FLAGS -pthread)
  workload(session-server SOURCES session_server.c)
  workload(faults SOURCES faults.c)
  workload(counted SOURCES counted.c FLAGS -pthread)
  workload(waits SOURCES waits.c FLAGS -pthread)
  workload(control-loop SOURCES control_loop.c FLAGS -pthread)
  workload(family SOURCES family.c)
  workload(family-child SOURCES family_child.c)
  workload(brief-work SOURCES brief_work.c FLAGS -pthread)
  workload(fixed-job SOURCES fixed_job.c FLAGS -pthread)
  workload(large-stacks SOURCES large_stacks.c FLAGS -pthread)
  workload(large-frame SOURCES large_frame.c)
  workload(spiky SOURCES spiky.c FLAGS -fasynchronous-unwind-tables)
  workload(kill-in-save SOURCES kill_in_save.c)
  workload(own-benchmark SOURCES own_benchmark.c)
  workload(wander SOURCES wander.c)
  workload(interrupted SOURCES interrupted.c)
  workload(in-libc SOURCES in_libc.c FLAGS -lm)
  workload(in-kernel SOURCES in_kernel.c)
  workload(hot-lines SOURCES hot_lines.c hot_lines_twin.c)
  workload(classes SOURCES classes.cc)
  workload(jit SOURCES jit.c FLAGS -static -fno-omit-frame-pointer)
  workload(container SOURCES container.c)
  set(marked -I${PROJECT_SOURCE_DIR}/include -pthread)
  workload(frames SOURCES frames.c FLAGS ${marked})
  workload(incidents SOURCES incidents.c FLAGS ${marked})
  workload(marks SOURCES marks.c FLAGS ${marked} -static)
  if(arch STREQUAL armv7)
    workload(calls SOURCES calls.cc FLAGS -marm) # Thumb code takes no uprobes.
  else()
    workload(calls SOURCES calls.cc)
  endif()
  if(arch STREQUAL native)
    workload(sessions-jemalloc SOURCES sessions.cc FLAGS -l:libjemalloc.so.2)
    workload(prefork SOURCES prefork.c)
    workload(own-malloc-gnu SOURCES own_malloc.c FLAGS -Wl,--hash-style=gnu)
    workload(own-malloc-sysv SOURCES own_malloc.c FLAGS -Wl,--hash-style=sysv)
    workload(toy-kernel SOURCES toy_kernel.c FLAGS -fno-pie -no-pie)
    workload(toy.ko SOURCES toy_kernel.c FLAGS -DMODULE -r -nostdlib -Wl,--build-id)
    go_workload(goroutines goroutines.go "")
  elseif(arch STREQUAL riscv64)
    go_workload(goroutines goroutines.go riscv64)
    workload(broker SOURCES broker.cc FLAGS -pthread)
  endif()

  set(beside "-Wl,-rpath,$ORIGIN")
  set(linked SOURCES shares.c plugin.c FLAGS -DPLUGIN_IS_LINKED)
  workload(libplugin.so SOURCES plugin.c FLAGS -shared -fPIC)
  workload(shares SOURCES shares.c FLAGS ${beside})
  workload(shares-no-pie SOURCES shares.c FLAGS ${beside} -fno-pie -no-pie)
  workload(shares-no-id SOURCES shares.c FLAGS ${beside} -Wl,--build-id=none)
  workload(shares-static ${linked} -static)
  workload(shares-fp ${linked} -fno-omit-frame-pointer)
  set(tables -fasynchronous-unwind-tables)
  workload(shares-tables ${linked} ${tables})
  workload(shares-static-tables ${linked} ${tables} -static)
  workload(shares-no-tables ${linked} -fno-asynchronous-unwind-tables -fno-unwind-tables)
  workload(large-stacks-tables SOURCES large_stacks.c FLAGS -pthread ${tables})
  workload(secrets SOURCES secrets.c FLAGS ${tables})
  if(arch MATCHES "native|aarch64")
    workload(remapped SOURCES remapped.c FLAGS ${beside} -Wl,-z,now)
  endif()
  if(arch STREQUAL aarch64)
    workload(vector-frames SOURCES vector_frames.c FLAGS -march=armv8.2-a+sve)
  elseif(arch STREQUAL riscv64)
    set(cc clang-19 --target=riscv64-linux-gnu -fuse-ld=lld) # For its vectors and its tables.
    workload(vector-frames SOURCES vector_frames.c FLAGS -march=rv64gcv)
    workload(short-calls SOURCES short_calls.c)
  endif()
  if(arch STREQUAL aarch64)
    workload(shares-pac ${linked} -mbranch-protection=standard)
    set(cc arm-linux-gnueabihf-gcc)
    set(strip arm-linux-gnueabihf-strip)
    workload(shares-armv7 ${linked} -static)
  endif()
  if(arch STREQUAL armv7)
    workload(shares-arm ${linked} -marm)
    workload(allocations-arm SOURCES allocations.cc FLAGS -pthread -DPOOLED_NEW -marm)
  endif()
  set(cc ${CMAKE_CURRENT_SOURCE_DIR}/musl-cc ${arch} ${PROJECT_BINARY_DIR}/workloads/${arch}/stripped)
  if(arch STREQUAL native)
    set(cc musl-gcc)
  endif()
  set(cxx ${cc} -fno-exceptions)
  set(strip llvm-strip --strip-sections)
  workload(heap-paths-musl SOURCES heap_paths.c FLAGS -pthread)
  workload(libheap-plugin-musl.so SOURCES heap_plugin.cc FLAGS -shared -fPIC)
  if(arch MATCHES "riscv64|aarch64")
    workload(shares-musl ${linked} -Wl,--build-id=none)
    workload(marks-musl SOURCES marks.c FLAGS ${marked})
    workload(musl-static ${linked} -Wl,--build-id=none -static)
  endif()
endfunction()

if(FLAME_SANITIZE)
  workloads(native gcc g++ strip) # Only the project's own code needs Clang.
else()
  workloads(native ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} ${CMAKE_STRIP})
endif()
foreach(arch riscv64 aarch64)
  workloads(${arch} ${arch}-linux-gnu-gcc ${arch}-linux-gnu-g++ ${arch}-linux-gnu-strip)
endforeach()
workloads(armv7 arm-linux-gnueabihf-gcc arm-linux-gnueabihf-g++ arm-linux-gnueabihf-strip)
