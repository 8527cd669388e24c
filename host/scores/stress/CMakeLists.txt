flame_directory(USES common::base host::board host::profiling::views host::render
  host::scores::model host::support host::viewer proto fmt::fmt)
