flame_test(score_views_test
  SOURCES opening_test.cc score_report_test.cc
  LINK common::base host::scores::model host::scores::views proto nlohmann_json::nlohmann_json)
