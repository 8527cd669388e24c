flame_directory(HOT USES agent::board agent::os agent::output agent::perf agent::record::alloc
  agent::record::flight agent::record::off_cpu agent::record::spans agent::record::stacks
  agent::record::tracks agent::record::triggers agent::symbols agent::target agent::unwind
  common::arch common::base common::wire proto)
# Every sample passes through these, so they have to be fast, whatever the build type.
set_source_files_properties(sample_chooser.cc target_filter.cc PROPERTIES COMPILE_OPTIONS -O2)
