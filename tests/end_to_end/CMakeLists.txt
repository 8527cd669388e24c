flame_test(end_to_end_test
  SOURCES diff_test.cc latency_test.cc local_test.cc tcp_test.cc top_test.cc
  LINK common::base nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent workloads-native)

# A board runs one benchmark at a time.
flame_test(end_to_end_bench_test
  SOURCES bench_run_test.cc bench_test.cc
  LINK common::base common::net nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent workload-own-benchmark-native workload-own-benchmark-riscv64
  SERIAL)

flame_test(end_to_end_stat_test
  SOURCES stat_test.cc
  LINK common::base nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent workload-counted-native)

flame_test(end_to_end_text_formats_test
  SOURCES text_formats_test.cc
  LINK common::base flame_test_support
  DEPENDS flamehost)

flame_test(end_to_end_ssh_test
  SOURCES ssh_test.cc
  LINK common::base common::net fmt::fmt flame_test_support
  DEPENDS agents flamehost workloads-native)

flame_test(end_to_end_symbols_test
  SOURCES go_test.cc debug_files_test.cc symbols_test.cc
  LINK common::base flame_test_support
  DEPENDS flamehost flameagent)

flame_test(end_to_end_stand_alone_test
  SOURCES pack_test.cc stand_alone.cc stored_analysis_test.cc
  LINK common::base common::wire host::profiling::import::flame proto
       nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent)

flame_test(end_to_end_names_test
  SOURCES names_test.cc
  LINK common::base host::profiling::binaries host::profiling::symbolize fmt::fmt
       nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent)

flame_test(end_to_end_own_code_test
  SOURCES own_code_test.cc
  LINK common::base nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent)

flame_test(end_to_end_spans_test
  SOURCES spans_test.cc
  LINK common::base common::net nlohmann_json::nlohmann_json flame_test_support
  DEPENDS flamehost flameagent workload-marks-native)

flame_test(end_to_end_keep_test
  SOURCES keep_test.cc
  LINK common::base common::net nlohmann_json::nlohmann_json flame_agent_test_support
       flame_test_support
  DEPENDS flamehost flameagent workload-incidents-native)
