set(sources figures.cc host_peer.cc network.cc)
target_sources(flame_probes PRIVATE ${sources})
target_link_libraries(flame_probes PUBLIC flame_network_test)
# The kernel does the work that is timed.
set_source_files_properties(${sources} TARGET_DIRECTORY flame_probes PROPERTIES COMPILE_OPTIONS -Os)
