flame_test(agent_tracks_test
  SOURCES tracks_test.cc
  LINK agent::os agent::output agent::record::tracks common::base common::wire proto
       flame_agent_test_support flame_test_support)
