flame_directory(USES common::base host::profiling::growth host::profiling::import::text
  host::profiling::model host::profiling::page host::profiling::tracks host::profiling::views
  host::render host::support host::viewer deps::boost fmt::fmt nlohmann_json::nlohmann_json)
