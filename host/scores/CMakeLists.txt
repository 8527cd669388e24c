flame_library(flame_scores
  SOURCES metrics.cc published.cc
  PUBLIC flame_board_description)
