flame_test(growth_test
  SOURCES allocator_frames_test.cc growth_test.cc heap_recording_test.cc
  LINK common::base common::wire host::profiling::export host::profiling::growth
       host::profiling::import::flame host::profiling::import::heap host::profiling::model
       host::profiling::pack host::profiling::stacks host::profiling::views proto fmt::fmt
       nlohmann_json::nlohmann_json flame_test_support)
