#include "host/cli/program_options.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>

#include "common/base/elf_identity.h"
#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "common/options/recording_options.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

// nbench takes the longest, at some minutes.
constexpr const char* kDefaultRunTimeout = "20m";

base::UniqueFd open_to_upload(const std::string& path) {
  base::UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw base::errno_error("cannot read " + path + " on this machine");
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    throw base::Error(path + " is not a file; name the program or the file itself");
  }
  return file;
}

arch::Arch arch_of_program(const std::string& path) {
  const base::UniqueFd file = open_to_upload(path);
  if (const auto elf = base::read_elf_identity(base::read_from_fd(file.get()))) return elf->arch;
  std::string start(256, '\0');
  if (read(file.get(), start.data(), start.size()) < 0 || !start.starts_with("#!")) {
    throw base::Error(path +
                      " is neither a little-endian Linux program nor a script that starts with #!; "
                      "give --run the built program, or give a log to flamehost compare");
  }
  if (start.substr(0, start.find('\n')).ends_with('\r')) {
    throw base::Error(path + " has CRLF line ends, which no board can run; save it with LF");
  }
  return arch::Arch::kUnknown;
}

}  // namespace

void LocalProgram::check_suits(arch::Arch board_arch, const std::string& board) const {
  // A 64-bit Arm kernel may run both kinds, whichever its agent is.
  const auto family = [](arch::Arch kind) {
    return kind == arch::Arch::kArmv7 ? arch::Arch::kAarch64 : kind;
  };
  if (arch == arch::Arch::kUnknown || family(arch) == family(board_arch)) return;
  throw base::Error(
      fmt::format("{} is built for {}, but {} is {}; build it with that board's compiler", path,
                  arch::arch_name(arch), board, arch::arch_name(board_arch)));
}

std::string uploaded_name(const std::string& path) {
  return support::valid_utf8(support::file_name_of(path));
}

void ProgramOptions::declare(Arguments& arguments) {
  arguments.heading("Your own benchmark");
  arguments.option("--run", "PROGRAM", paths_,
                   "Upload this build of CoreMark or the like, and run it pinned (repeatable)");
  arguments.option("--input", "LINE", input_, "A line of its standard input (repeatable)");
  arguments.option("--with", "FILE", files_, "Put this file in its directory (repeatable)");
  arguments.option("--run-timeout", "TIME", timeout_,
                   fmt::format("Stop it after TIME (default: {})", kDefaultRunTimeout));
  arguments.after_dashes(arguments_, "ARGUMENT");
}

std::vector<LocalProgram> ProgramOptions::programs() const {
  if (!arguments_.empty() && paths_.size() != 1) {
    throw base::UsageError(
        "the words after -- are the arguments of one --run, as in --run ./coremark.exe -- 0 0 "
        "0x66");
  }
  if (paths_.empty() && !(input_.empty() && files_.empty() && timeout_.empty())) {
    throw base::UsageError("--input, --with and --run-timeout are for the program of --run");
  }
  wire::ProgramRequest request;
  request.mutable_arguments()->Assign(arguments_.begin(), arguments_.end());
  request.set_input(fmt::format("{}", fmt::join(input_, "\n")));
  request.set_timeout_ms(
      options::parse_duration_ms(timeout_.empty() ? kDefaultRunTimeout : timeout_));
  for (const std::string& file : files_) open_to_upload(file);

  std::vector<LocalProgram> programs;
  for (const std::string& path : paths_) {
    request.set_name(uploaded_name(path));
    programs.push_back({path, arch_of_program(path), files_, request});
  }
  return programs;
}

}  // namespace flame::host::cli
