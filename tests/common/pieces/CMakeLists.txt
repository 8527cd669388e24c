flame_test(pieces_test
  SOURCES piece_store_test.cc
  LINK common::base common::pieces flame_test_support)
