flame_library(flame_recording
  SOURCES batch_decoder.cc chunk.cc from_wire.cc packet_recovery.cc
          record_reader.cc recording_analyzer.cc resource_limits.cc waits.cc wall_time.cc
  PUBLIC flame_binaries flame_profile
  PRIVATE deps::boost flame_board_description flame_proto flame_stacks flame_support fmt::fmt)
