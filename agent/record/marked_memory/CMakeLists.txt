flame_directory(USES agent::os agent::target common::base)
# As programs include it.
target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_SOURCE_DIR}/include)
