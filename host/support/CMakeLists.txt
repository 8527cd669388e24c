flame_directory(USES common::base common::wire deps::boost fmt::fmt nlohmann_json::nlohmann_json)
