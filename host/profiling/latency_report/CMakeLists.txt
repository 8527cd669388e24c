flame_directory(USES common::base host::profiling::latency host::profiling::model
  host::profiling::views host::support fmt::fmt nlohmann_json::nlohmann_json)
