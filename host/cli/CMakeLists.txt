# Parsing flags is never hot, and CLI11 takes three times as long to compile optimized.
flame_directory(PROGRAM flamehost UNOPTIMIZED command_line.cc USES common::arch common::base
  common::net common::options common::pieces common::probes common::wire
  host::board host::link
  host::profiling::alloc host::profiling::annotate host::profiling::binaries host::profiling::diff
  host::profiling::export host::profiling::fetching host::profiling::import::flame
  host::profiling::import::perf_data host::profiling::input host::profiling::latency_report
  host::profiling::live host::profiling::model host::profiling::pack host::profiling::page
  host::profiling::spans host::profiling::top
  host::profiling::views host::scores::import host::scores::stress host::scores::views host::stat
  host::support proto CLI11::CLI11 fmt::fmt)
