# One libFuzzer target for each parser. See docs/contributing.md.
flame_fuzzer(unwinder
  SOURCES unwinder_fuzzer.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize host::profiling::unwind)
flame_fuzzer(board_files
  SOURCES board_files_fuzzer.cc
  LINK agent::os agent::perf agent::record::off_cpu agent::symbols agent::target agent::unwind
       common::base)
flame_fuzzer(split_dwarf
  SOURCES split_dwarf_fuzzer.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize)
flame_fuzzer(ring
  SOURCES ring_fuzzer.cc
  LINK agent::os agent::perf agent::record common::base common::wire proto flame_agent_test_support)
flame_fuzzer(cpuinfo
  SOURCES cpuinfo_fuzzer.cc
  LINK common::base host::board host::profiling::model host::support nlohmann_json::nlohmann_json)
flame_fuzzer(trigger
  SOURCES trigger_fuzzer.cc
  LINK common::base common::options proto)
flame_fuzzer(gmon
  SOURCES gmon_fuzzer.cc
  LINK common::base host::profiling::import::gmon host::profiling::model host::support)
flame_fuzzer(perf_data
  SOURCES perf_data_fuzzer.cc
  LINK common::base host::profiling::import::perf_data host::profiling::model host::support
       deps::zstd)
flame_fuzzer(pprof
  SOURCES pprof_fuzzer.cc
  LINK common::base host::profiling::export host::profiling::import::pprof host::profiling::input
       host::profiling::model host::support)
flame_fuzzer(text_formats
  SOURCES text_formats_fuzzer.cc
  LINK common::base host::profiling::export host::profiling::import::text host::profiling::input
       host::profiling::model host::scores::import host::scores::model host::support)
flame_fuzzer(packets
  SOURCES packets_fuzzer.cc
  LINK common::base common::wire host::profiling::import::flame host::scores::import
       host::profiling::latency_report host::profiling::views host::scores::views deps::boost)
flame_fuzzer(coded_samples
  SOURCES coded_samples_fuzzer.cc
  LINK common::base common::wire proto)
flame_fuzzer(go_table
  SOURCES go_table_fuzzer.cc
  LINK common::base host::profiling::binaries host::profiling::golang host::profiling::unwind
  DEPENDS workload-goroutines-native)
flame_fuzzer(analysis
  SOURCES analysis_fuzzer.cc
  LINK common::base common::wire host::profiling::import::flame host::profiling::model
       host::profiling::pack host::support proto)
flame_fuzzer(span_memory
  SOURCES span_memory_fuzzer.cc
  LINK agent::output agent::record::spans)
flame_fuzzer(shared_heap
  SOURCES shared_heap_fuzzer.cc
  LINK agent::heap_library agent::record::preload)
