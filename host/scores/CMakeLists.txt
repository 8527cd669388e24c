flame_library(flame_scores
  SOURCES changes.cc metrics.cc published.cc work.cc
  PUBLIC flame_board_description PRIVATE flame_messages)
