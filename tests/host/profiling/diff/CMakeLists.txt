flame_test(diff_test
  SOURCES diff_test.cc live_heap_test.cc noise_test.cc total_cost_test.cc verdict_test.cc
  LINK common::base host::profiling::diff host::profiling::export host::profiling::import::text
       host::profiling::model fmt::fmt nlohmann_json::nlohmann_json)
