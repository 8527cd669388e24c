flame_test(agent_spans_test
  SOURCES spans_test.cc
  LINK agent::output agent::record::spans common::base common::wire proto flame_agent_test_support)
