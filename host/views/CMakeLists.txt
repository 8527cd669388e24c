flame_library(flame_views
  SOURCES call_tree.cc flame_html.cc flame_svg.cc labels.cc page_data.cc report.cc summary.cc
          call_graph.cc flat_profile.cc groups.cc report_cells.cc report_json.cc
          chart.cc svg_picture.cc
  PUBLIC flame_profile
  PRIVATE flame_support flame_viewer deps::boost fmt::fmt nlohmann_json::nlohmann_json deps::deflate)
