flame_library(flame_board_unwind
  SOURCES board_unwinder.cc code_maps.cc frame_entry.cc frame_rules.cc libunwind_stepper.cc
          stack_walk.cc unwind_tables.cc
  PUBLIC flame_proto PRIVATE deps::unwind flame_agent_support)
set_target_properties(flame_board_unwind PROPERTIES UNITY_BUILD ON)
