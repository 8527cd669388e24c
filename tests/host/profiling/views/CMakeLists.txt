flame_test(views_test
  SOURCES flame_graph_test.cc report_test.cc spike_test.cc
  LINK common::base host::profiling::model host::profiling::views host::render
       nlohmann_json::nlohmann_json)
flame_test(overview_test
  SOURCES overview_test.cc
  LINK host::profiling::model host::profiling::views nlohmann_json::nlohmann_json)
flame_test(conservation_test
  SOURCES conservation_test.cc
  LINK host::profiling::diff host::profiling::model host::profiling::views deps::rapidcheck)
