flame_test(gmon_test
  SOURCES gmon_test.cc
  LINK common::base host::profiling::import::gmon nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost)
