flame_library(flame_test_support SOURCES files.cc folded.cc process.cc programs.cc tmux.cc PRIVATE fmt::fmt)
set_source_files_properties(programs.cc PROPERTIES COMPILE_DEFINITIONS
  "FLAME_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";FLAME_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

flame_test(test_support_test SOURCES support_test.cc LINK common::base flame_test_support)
