set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(baseline_flags "-march=x86-64")
include(${CMAKE_CURRENT_LIST_DIR}/debian_gcc.cmake)
