set(glue events.cc file_set.cc fileio.cc memory.cc processor_probes.cc)
target_sources(flame_probes PRIVATE ${glue} loops.cc)
# The work that is timed is in loops.cc, or in the kernel.
set_source_files_properties(${glue} TARGET_DIRECTORY flame_probes PROPERTIES COMPILE_OPTIONS -Os)
