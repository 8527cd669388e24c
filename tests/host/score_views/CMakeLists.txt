flame_test(score_views_test SOURCES score_report_test.cc
           LINK flame_proto flame_score_views nlohmann_json::nlohmann_json)
