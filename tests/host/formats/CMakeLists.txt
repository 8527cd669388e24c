flame_test(formats_test SOURCES folded_reader_test.cc folded_test.cc LINK flame_formats)
