flame_test(support_test SOURCES support_test.cc units_test.cc LINK flame_support flame_test_support)
