flame_test(proto_test
  SOURCES arch_test.cc packet_test.cc protobuf_wire_test.cc recording_options_test.cc
          secure_channel_test.cc
  LINK flame_proto flame_test_support)
