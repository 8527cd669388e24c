#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace flame::host::binaries {

// The debuginfod servers that the user named. libdebuginfod caches what they send.
class Debuginfod {
 public:
  enum class Kind { kDebugFile, kProgram };

  // `urls` are separated by spaces. Throws Error if one is no URL, or the library is not installed.
  explicit Debuginfod(const std::string& urls);
  ~Debuginfod();

  // Where the file now is; it is not yet verified. Throws Error, with the reason.
  std::filesystem::path fetch(Kind kind, const std::string& build_id);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::host::binaries
