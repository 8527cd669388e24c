flame_benchmark(symbolizing_bench
  SOURCES symbolizing_bench.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize deps::elfutils
       flame_llvm_oracle flame_test_support)
# Its own DWARF is the default input.
target_compile_options(symbolizing_bench PRIVATE -g)

flame_benchmark(symbol_agreement
  SOURCES symbol_agreement.cc
  LINK host::profiling::binaries flame_llvm_oracle)
