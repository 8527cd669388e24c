# Apart from the judge, so that a change of the unwinder does not compile it again.
flame_library(flame_unwind_tracer
  SOURCES emulator.cc goroutine.cc machine.cc shadow_stack.cc trace.cc tracer.cc verdict.cc
  PUBLIC common::arch common::base fmt::fmt
  PRIVATE deps::zstd)
set_target_properties(flame_unwind_tracer PROPERTIES UNITY_BUILD ON)

flame_library(flame_unwind_judge
  SOURCES judge.cc
  PUBLIC flame_unwind_tracer host::profiling::binaries
  PRIVATE agent::record::stacks host::profiling::unwind deps::elfutils)

add_executable(unwind_truth main.cc)
target_link_libraries(unwind_truth PRIVATE flame_unwind_judge flame_fast_linker)
flame_use_precompiled_headers(unwind_truth product)
set_target_properties(unwind_truth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
