flame_test(diff_test SOURCES diff_test.cc LINK flame_diff flame_formats)
