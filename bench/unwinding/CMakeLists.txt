flame_library(flame_unwind_agreement
  SOURCES agreement.cc
  PUBLIC common::base host::profiling::unwind)

add_executable(unwind_agreement agreement_main.cc)
target_link_libraries(unwind_agreement PRIVATE flame_unwind_agreement fmt::fmt)
set_target_properties(unwind_agreement PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

flame_benchmark(unwinding_bench
  SOURCES unwinding_bench.cc
  LINK host::profiling::unwind deps::elfutils)

add_subdirectory(truth)
