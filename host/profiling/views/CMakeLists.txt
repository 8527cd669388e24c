flame_directory(USES common::base host::profiling::growth host::profiling::model host::profiling::tracks
  host::render host::support host::viewer deps::boost fmt::fmt nlohmann_json::nlohmann_json)
