flame_test(perf_data_test
  SOURCES perf_data_test.cc real_perf_test.cc
  LINK common::base host::profiling::import::perf_data host::profiling::model host::support
       deps::zstd flame_test_support
  DEPENDS flamehost workload-shares-native workload-shares-fp-native workload-shares-no-pie-native
          workload-libplugin.so-native workload-faults-native)
