flame_test(top_test
  SOURCES screen_test.cc
  LINK host::profiling::model host::profiling::top host::render)
