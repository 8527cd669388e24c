#include "tests/support/programs.h"

#include <fmt/core.h>

namespace flame::test {

std::string source_path(std::string_view relative) {
  return fmt::format("{}/{}", FLAME_SOURCE_DIR, relative);
}

std::string build_path(std::string_view relative) {
  return fmt::format("{}/{}", FLAME_BUILD_DIR, relative);
}

std::string flamehost_path() {
  return build_path("bin/flamehost");
}

std::string flameagent_path() {
  return build_path("bin/flameagent");
}

std::string stripped_workloads(std::string_view arch) {
  return build_path(fmt::format("workloads/{}/stripped", arch));
}

std::string unstripped_workloads(std::string_view arch) {
  return build_path(fmt::format("workloads/{}/unstripped", arch));
}

RunOptions Workstation::options(RunOptions given) const {
  // Inserting keeps what the caller has set.
  given.environment.insert({{"HOME", home_.path().string()},
                            {"XDG_CACHE_HOME", home_ / "cache"},
                            {"XDG_CONFIG_HOME", home_ / "config"},
                            {"XDG_STATE_HOME", home_ / "state"},
                            {"DEBUGINFOD_URLS", std::nullopt},
                            {"FLAME_TOKEN", std::nullopt}});
  if (given.directory.empty()) given.directory = home_.path();
  return given;
}

RunResult Workstation::flamehost(Arguments arguments, const RunOptions& given) const {
  arguments.insert(arguments.begin(), flamehost_path());
  return run(arguments, options(given));
}

}  // namespace flame::test
