#pragma once

#include <string>
#include <vector>

#include "common/arch/arch.h"
#include "host/cli/command_line.h"
#include "proto/bench.pb.h"

namespace flame::host::cli {

// A benchmark of the user's own, on the workstation.
struct LocalProgram {
  std::string path;
  arch::Arch arch = arch::Arch::kUnknown;  // Of a script too.
  std::vector<std::string> files;          // To go with it.
  wire::ProgramRequest request;

  // As the agent calls it in its results.
  std::string title() const { return "./" + request.name(); }
  // Throws Error if it is for another architecture, which a board might even emulate.
  void check_suits(arch::Arch board_arch, const std::string& board) const;
};

// What a file is called on the board.
std::string uploaded_name(const std::string& path);

// bench's --run and the flags that go with it.
class ProgramOptions {
 public:
  void declare(Arguments& arguments);
  // Throws UsageError, or Error for a file that is missing or is no program.
  std::vector<LocalProgram> programs() const;

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> arguments_;
  std::vector<std::string> input_;
  std::vector<std::string> files_;
  std::string timeout_;
};

}  // namespace flame::host::cli
