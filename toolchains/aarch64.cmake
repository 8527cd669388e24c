set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(baseline_flags "-march=armv8-a")
include(${CMAKE_CURRENT_LIST_DIR}/debian_gcc.cmake)
