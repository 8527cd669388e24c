flame_library(flame_score_views
  SOURCES board_section.cc charts.cc comparison.cc regressions.cc score_data.cc
          score_html.cc score_report.cc score_text.cc side_by_side.cc verdict.cc wording.cc
  PUBLIC flame_scores
  PRIVATE flame_proto flame_support flame_viewer flame_views fmt::fmt nlohmann_json::nlohmann_json)
