flame_directory(USES common::base host::profiling::binaries host::profiling::model
  host::profiling::symbolize host::profiling::unwind host::profiling::views host::render
  host::support deps::boost fmt::fmt nlohmann_json::nlohmann_json)
