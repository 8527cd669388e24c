flame_test(agent_symbols_test
  SOURCES code_names_test.cc symbols_and_files_test.cc
  LINK agent::os agent::symbols common::base flame_test_support)
