flame_test(stat_test SOURCES stat_test.cc LINK common::base host::stat)
