flame_test(diff_test
  SOURCES diff_test.cc live_heap_test.cc
  LINK common::base host::profiling::diff host::profiling::export host::profiling::import::text
       host::profiling::model nlohmann_json::nlohmann_json)
