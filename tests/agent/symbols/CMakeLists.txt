flame_test(agent_symbols_test
  SOURCES code_names_test.cc kernel_symbol_cache_test.cc symbols_and_files_test.cc
  LINK agent::os agent::output agent::symbols common::base proto flame_test_support)
