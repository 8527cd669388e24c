flame_library(flame_formats SOURCES folded.cc PUBLIC flame_profile PRIVATE flame_support)
