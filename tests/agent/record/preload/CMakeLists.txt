flame_test(agent_preload_test
  SOURCES library_file_test.cc sampling_test.cc shared_heap_test.cc
  LINK agent::heap_library agent::record::preload common::base flame_test_support)
