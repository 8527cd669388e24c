# It answers one request a second, and Beast takes several times as long to compile optimized.
flame_directory(UNOPTIMIZED live_server.cc USES common::base host::link
  host::profiling::import::flame host::profiling::page host::profiling::views host::support
  deps::boost fmt::fmt nlohmann_json::nlohmann_json)
