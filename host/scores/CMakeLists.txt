flame_library(flame_scores
  SOURCES changes.cc methods.cc metrics.cc published.cc work.cc
  PUBLIC flame_board_description)
