find_package(ZLIB REQUIRED)

flame_library(flame_views
  SOURCES call_tree.cc flame_html.cc flame_svg.cc labels.cc page_data.cc report.cc summary.cc
          svg_picture.cc
  PUBLIC flame_profile
  PRIVATE flame_support flame_viewer deps::boost fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
