flame_test(diff_test
  SOURCES diff_test.cc live_heap_test.cc noise_test.cc total_cost_test.cc verdict_test.cc
  LINK common::base host::profiling::diff host::profiling::export host::profiling::import::text
       host::profiling::model fmt::fmt nlohmann_json::nlohmann_json)

# Its thousands of comparisons would take minutes under the sanitizers.
if(NOT FLAME_SANITIZE)
  flame_test(diff_rates_test
    SOURCES noise_rates_test.cc
    LINK host::profiling::diff host::profiling::import::text host::profiling::model fmt::fmt)
endif()
