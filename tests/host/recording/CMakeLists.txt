flame_test(recording_test
  SOURCES address_space_test.cc recording_analyzer_test.cc
  LINK deps::boost flame_formats flame_proto flame_recording)
