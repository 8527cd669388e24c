# One libFuzzer target for each parser. See docs/contributing.md.
flame_fuzzer(unwinder SOURCES unwinder_fuzzer.cc LINK flame_symbolize flame_unwind)
flame_fuzzer(board_files SOURCES board_files_fuzzer.cc LINK flame_sampling)
flame_fuzzer(ring SOURCES ring_fuzzer.cc LINK flame_sampling flame_agent_test_support)
flame_fuzzer(cpuinfo SOURCES cpuinfo_fuzzer.cc
             LINK flame_board_description flame_support nlohmann_json::nlohmann_json)
flame_fuzzer(gmon SOURCES gmon_fuzzer.cc LINK flame_gmon flame_support)
flame_fuzzer(perf_data SOURCES perf_data_fuzzer.cc LINK deps::zstd flame_perf_data flame_support)
flame_fuzzer(pprof SOURCES pprof_fuzzer.cc LINK flame_inputs flame_pprof flame_support)
flame_fuzzer(text_formats SOURCES text_formats_fuzzer.cc
             LINK flame_formats flame_inputs flame_score_logs flame_support)
flame_fuzzer(packets SOURCES packets_fuzzer.cc
  LINK deps::boost flame_proto flame_recording flame_score_inputs flame_score_views)
