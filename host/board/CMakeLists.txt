flame_library(flame_board_description
  SOURCES cores.cc cpuinfo.cc description.cc features.cc info_json.cc info_text.cc riscv_isa.cc
          stored_board.cc wire_description.cc
  PRIVATE flame_proto flame_support fmt::fmt nlohmann_json::nlohmann_json)
