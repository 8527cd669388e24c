flame_test(tracks_test
  SOURCES tracks_test.cc
  LINK common::base common::wire host::profiling::diff host::profiling::import::flame
       host::profiling::model host::profiling::pack host::profiling::page host::profiling::tracks
       host::profiling::views proto fmt::fmt nlohmann_json::nlohmann_json)
