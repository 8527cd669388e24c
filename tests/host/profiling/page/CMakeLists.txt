flame_test(page_test SOURCES summed_rows_test.cc LINK host::profiling::model host::profiling::page)
