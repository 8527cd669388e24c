flame_test(pprof_test
  SOURCES pprof_test.cc
  LINK common::base host::profiling::export host::profiling::import::pprof host::profiling::input
       host::profiling::model host::profiling::symbolize host::support flame_test_support
  DEPENDS flamehost workload-hot-lines-native workload-shares-no-pie-native)
