flame_test(recording_test
  SOURCES record_reader_test.cc recording_analyzer_test.cc
  LINK deps::boost flame_filter flame_formats flame_proto flame_recording flame_symbolize
       flame_test_support flame_unwind flame_views)
target_sources(recording_test PRIVATE board_stacks_test.cc damage_test.cc limits_test.cc
               released_format_test.cc)
target_link_libraries(recording_test PRIVATE deps::rapidcheck flame_score_inputs)
