flame_test(recording_test
  SOURCES board_stacks_test.cc damage_test.cc limits_test.cc record_reader_test.cc
          recording_analyzer_test.cc released_format_test.cc stored_stacks_test.cc
          wait_list_test.cc wait_place_test.cc
  LINK common::base common::wire host::profiling::export host::profiling::import::flame
       host::profiling::model host::profiling::pack
      host::profiling::unwind host::profiling::views host::scores::import
       proto deps::boost deps::rapidcheck fmt::fmt flame_test_support
  DEPENDS workload-toy-kernel-native)
