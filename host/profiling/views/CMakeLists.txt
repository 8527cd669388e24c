flame_directory(USES common::base host::profiling::model host::render host::support host::viewer
  deps::boost deps::deflate fmt::fmt nlohmann_json::nlohmann_json)
