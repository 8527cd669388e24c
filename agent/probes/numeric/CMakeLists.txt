target_sources(flame_probes PRIVATE numeric_probes.cc timing.cc
  assignment.cc bitfield.cc fourier.cc fp_emulation.cc huffman.cc idea.cc linear_systems.cc
  neural_net.cc sorts.cc whetstone.cc)
# These are not timed.
set_source_files_properties(numeric_probes.cc timing.cc TARGET_DIRECTORY flame_probes
  PROPERTIES COMPILE_OPTIONS -Os)
