flame_test(board_description_test
  SOURCES description_test.cc dumps_test.cc
  LINK common::base common::wire host::board proto nlohmann_json::nlohmann_json flame_test_support)
