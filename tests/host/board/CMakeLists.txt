flame_test(board_description_test SOURCES description_test.cc dumps_test.cc
  LINK flame_board_description flame_proto flame_test_support nlohmann_json::nlohmann_json)
