flame_library(flame_recording
  SOURCES address_space.cc binary_table.cc board_stacks.cc jit_frames.cc kernel_files.cc
          kernel_frames.cc stack_expander.cc
          process_table.cc record_reader.cc recording_analyzer.cc
          sample_stacks.cc shortfalls.cc stack_namer.cc symbol_warnings.cc waits.cc wall_time.cc
          resource_limits.cc batch_decoder.cc packet_recovery.cc known_spaces.cc chunk.cc
  PUBLIC flame_binaries flame_profile
  PRIVATE deps::boost flame_board_description flame_proto flame_support flame_symbolize
          flame_unwind fmt::fmt)
