set(CMAKE_SYSTEM_PROCESSOR riscv64)
# No vector: the C906 and C910 have a draft of it that is incompatible with the standard.
set(baseline_flags "-march=rv64gc -mabi=lp64d")
include(${CMAKE_CURRENT_LIST_DIR}/debian_gcc.cmake)
