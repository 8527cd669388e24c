flame_test(agent_perf_test
  SOURCES core_events_test.cc event_choice_test.cc event_names_test.cc thead_driver_test.cc
  LINK agent::counting agent::perf agent::perf::events agent::record common::base common::options
       flame_test_support)
