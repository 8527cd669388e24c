flame_test(latency_test
  SOURCES latency_test.cc
  LINK common::base host::profiling::latency host::profiling::latency_report host::profiling::model
       host::profiling::views nlohmann_json::nlohmann_json)
