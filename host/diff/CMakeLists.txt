flame_library(flame_diff
  SOURCES diff.cc diff_data.cc diff_html.cc diff_svg.cc diff_table.cc matching.cc scales.cc
          wording.cc
  PUBLIC flame_views
  PRIVATE flame_support flame_viewer deps::boost fmt::fmt nlohmann_json::nlohmann_json)
