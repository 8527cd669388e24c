flame_test(stress_report_test
  SOURCES stress_report_test.cc
  LINK host::scores::stress nlohmann_json::nlohmann_json flame_test_support)
flame_test(stress_command_test
  SOURCES stress_command_test.cc
  LINK common::base common::net nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flameagent flamehost
  SERIAL)
