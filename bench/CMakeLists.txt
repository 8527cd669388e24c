add_subdirectory(encoding)
add_subdirectory(unwinding)
add_subdirectory(symbolizing)
add_subdirectory(probes)
