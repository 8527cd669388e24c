flame_test(support_test
  SOURCES support_test.cc units_test.cc
  LINK common::base host::support flame_test_support)
