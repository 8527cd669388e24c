flame_test(profile_test
  SOURCES filter_test.cc known_binaries_test.cc profile_test.cc
  LINK common::base host::profiling::model)
