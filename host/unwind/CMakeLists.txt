flame_library(flame_unwind
  SOURCES abstract_state.cc analysis.cc cfi.cc code_map.cc elf_layout.cc expression.cc
          path_walker.cc rule_source.cc special_frames.cc stepper.cc unwinder.cc
          aarch64/decoder.cc riscv64/decoder.cc x86_64/decoder.cc
          armv7/arm_decoder.cc armv7/arm_operations.cc armv7/exidx.cc armv7/thumb_decoder.cc
          armv7/thumb_map.cc
  PUBLIC flame_binaries
  PRIVATE deps::boost deps::elfutils)
set_target_properties(flame_unwind PROPERTIES UNITY_BUILD OFF)
