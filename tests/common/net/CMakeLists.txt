flame_test(net_test SOURCES secure_channel_test.cc LINK common::base common::net flame_test_support)
