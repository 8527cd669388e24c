flame_test(stress_report_test SOURCES stress_report_test.cc
  LINK flame_stress_views flame_test_support nlohmann_json::nlohmann_json)
flame_test(stress_command_test SOURCES stress_command_test.cc
  LINK flame_test_support nlohmann_json::nlohmann_json DEPENDS flameagent flamehost SERIAL)
