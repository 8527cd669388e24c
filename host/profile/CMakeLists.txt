flame_library(flame_profile
  SOURCES profile.cc profile_builder.cc
  PRIVATE deps::boost flame_support)
