flame_program(flamehost
  SOURCES
    agent_path.cc
    analysis.cc
    annotate.cc
    bench.cc
    board_options.cc
    command_line.cc
    compare.cc
    connect.cc
    console.cc
    diff.cc
    export.cc
    flame.cc
    info.cc
    kept_output.cc
    list.cc
    main.cc
    recording_flags.cc
    report.cc
    score_options.cc
    source_options.cc
    stat.cc
    stress.cc
    survey.cc
    top.cc
  LINK CLI11::CLI11 flame_alloc flame_annotate flame_board_description flame_diff flame_filter
       flame_formats flame_inputs flame_link flame_live flame_perf_data flame_recording
       flame_pprof flame_score_inputs flame_score_views
       flame_stat flame_stress_views flame_support flame_top flame_views
       fmt::fmt nlohmann_json::nlohmann_json)
# Parsing flags is never hot, and CLI11 takes three times as long to compile optimized.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
