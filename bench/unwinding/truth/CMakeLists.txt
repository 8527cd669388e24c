# Apart from the judge, so that a change of the unwinder does not compile it again.
flame_library(flame_unwind_tracer
  SOURCES emulator.cc goroutine.cc machine.cc shadow_stack.cc trace.cc tracer.cc verdict.cc
  PUBLIC common::arch common::base fmt::fmt
  PRIVATE deps::zstd)

add_executable(unwind_truth judge.cc main.cc)
target_link_libraries(unwind_truth PRIVATE flame_unwind_tracer flame_fast_linker
                      agent::record::stacks host::profiling::unwind deps::elfutils)
flame_use_precompiled_headers(unwind_truth product)
set_target_properties(unwind_truth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set_target_properties(flame_unwind_tracer unwind_truth PROPERTIES UNITY_BUILD ON)
