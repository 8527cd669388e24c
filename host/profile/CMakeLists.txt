flame_library(flame_profile
  SOURCES importer.cc measure.cc plain_name.cc profile.cc profile_builder.cc
  PRIVATE deps::boost flame_support fmt::fmt)

flame_library(flame_filter
  SOURCES filter.cc filter_conditions.cc
  PUBLIC flame_profile
  PRIVATE deps::re2 flame_proto flame_support fmt::fmt)
# GCC takes an included file for a header, where a member may not have a private type.
set_target_properties(flame_profile PROPERTIES UNITY_BUILD OFF)
