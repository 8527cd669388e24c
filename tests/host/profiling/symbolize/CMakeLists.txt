set(from ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
set(to ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
file(MAKE_DIRECTORY ${to})
file(GLOB inputs ${from}/*)

# fixture(NAME compiler argument...)
macro(fixture name)
  add_custom_command(OUTPUT ${to}/${name} COMMAND ${ARGN} -o ${to}/${name} DEPENDS ${inputs} VERBATIM)
  list(APPEND fixtures ${to}/${name})
endmacro()

set(shapes -O2 -g ${from}/shapes.cc ${from}/far_away.cc)
set(discard -ffunction-sections -Wl,--gc-sections)
foreach(arch x86_64 riscv64 aarch64)
  fixture(${arch} ${arch}-linux-gnu-g++ ${shapes})
  fixture(${arch}-symbols.so ${arch}-linux-gnu-gcc -shared -nostdlib -Wl,--eh-frame-hdr
          -Wl,--version-script=${from}/symbols.map ${from}/symbols.S)
endforeach()
fixture(riscv64-discarded riscv64-linux-gnu-g++ ${shapes} ${discard})
fixture(riscv64-lto riscv64-linux-gnu-g++ ${shapes} -flto)
fixture(aarch64-dwarf4-compressed aarch64-linux-gnu-g++ ${shapes} -gdwarf-4 -gz -no-pie
        -Wl,-z,pac-plt -mbranch-protection=standard)
fixture(aarch64-dwarf4-discarded aarch64-linux-gnu-g++ ${shapes} -gdwarf-4 ${discard})
fixture(x86_64-split x86_64-linux-gnu-g++ ${shapes} -gsplit-dwarf -fcf-protection -Wl,-z,ibtplt)
fixture(x86_64-static x86_64-linux-gnu-g++ ${shapes} -static)
fixture(clang-dwarf5-lto clang++ --target=x86_64-linux-gnu ${shapes} -gdwarf-5 -flto -fuse-ld=lld)
fixture(clang-dwarf4 clang++ --target=aarch64-linux-gnu ${shapes} -gdwarf-4)
add_custom_target(symbolize-fixtures DEPENDS ${fixtures})

flame_library(flame_llvm_oracle
  SOURCES llvm_oracle.cc
  PUBLIC common::base host::profiling::binaries host::profiling::symbolize
  PRIVATE flame_test_support)

flame_test(symbolize_test
  SOURCES symbolizer_test.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize flame_llvm_oracle
       flame_test_support
  DEPENDS symbolize-fixtures)
target_compile_definitions(symbolize_test PRIVATE FIXTURES="${to}" FIXTURE_SOURCES="${from}")

flame_test(dwarf_sources_test
  SOURCES dwarf_sources_test.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize flame_test_support)
target_compile_definitions(dwarf_sources_test PRIVATE FIXTURE_SOURCES="${from}")
