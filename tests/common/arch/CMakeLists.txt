flame_test(arch_test SOURCES arch_test.cc LINK common::arch proto flame_test_support)
