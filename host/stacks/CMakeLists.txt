flame_library(flame_stacks
  SOURCES address_space.cc binary_table.cc board_stacks.cc callchain_symbolizer.cc data_loss.cc
          frame_pointer_chain.cc jit_frames.cc kernel_files.cc kernel_frames.cc process_table.cc
          resolver.cc sample_unwinder.cc symbol_warnings.cc
  PUBLIC flame_binaries flame_profile flame_symbolize flame_unwind
  PRIVATE deps::boost flame_support fmt::fmt)
