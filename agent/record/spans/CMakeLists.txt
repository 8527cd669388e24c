flame_directory(HOT USES agent::os agent::output agent::perf agent::record::uprobes agent::target
  common::arch common::base proto)
# As programs include it.
target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_SOURCE_DIR}/include)
