#pragma once

#include <string>
#include <string_view>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame::test {

// A test that runs a program names its target in flame_test(... DEPENDS).
std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);
std::string flamehost_path();
std::string flameagent_path();

// Where tests/workloads puts its programs. `arch` is riscv64, aarch64 or native.
std::string stripped_workloads(std::string_view arch = "native");
std::string unstripped_workloads(std::string_view arch = "native");

// A user with a fresh home: no cached binary, remembered token or FLAME_TOKEN comes in from
// outside.
class Workstation {
 public:
  // The home directory, and the working one unless the options name another.
  const TempDir& home() const { return home_; }
  // Adds this user's environment, for any program: Process({flameagent_path()}, user.options()).
  RunOptions options(RunOptions given = {}) const;
  RunResult flamehost(Arguments arguments, const RunOptions& given = {}) const;

 private:
  TempDir home_;
};

}  // namespace flame::test
