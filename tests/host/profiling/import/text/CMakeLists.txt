flame_test(formats_test
  SOURCES bpftrace_test.cc folded_reader_test.cc perf_script_test.cc
  LINK common::base host::profiling::export host::profiling::import::text host::profiling::model)
set_target_properties(formats_test PROPERTIES UNITY_BUILD OFF)
