flame_test(wire_test
  SOURCES packet_test.cc protobuf_wire_test.cc range_coder_test.cc sample_coding_test.cc
  LINK common::base common::wire proto flame_test_support)
