flame_test(formats_test SOURCES folded_test.cc LINK flame_formats)
