flame_test(inputs_test
  SOURCES properties_test.cc
  LINK common::base host::profiling::export host::profiling::input host::profiling::model
       deps::rapidcheck deps::zstd nlohmann_json::nlohmann_json)
