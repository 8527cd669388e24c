#include "agent/symbols/target_binaries.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <set>

#include "agent/os/system.h"
#include "agent/target/command.h"
#include "agent/target/target.h"
#include "common/base/elf_identity.h"
#include "common/base/error.h"
#include "common/base/strings.h"

namespace flame::agent::symbols {
namespace {

constexpr int kLoaderSilenceMs = 10'000;
constexpr size_t kMaxLoaderOutputBytes = 1 << 20;
constexpr size_t kScriptLineBytes = 256;
constexpr int kMostInterpreters = 4;  // An interpreter may be a script too.

// Empty unless it is a regular file.
std::string real_file(const std::string& path, struct stat& status) {
  std::array<char, PATH_MAX> real{};
  const bool found = ::realpath(path.c_str(), real.data()) != nullptr &&
                     ::stat(real.data(), &status) == 0 && S_ISREG(status.st_mode);
  return found ? real.data() : "";
}

// As execvp finds it.
std::string find_program(const std::string& name) {
  struct stat status {};
  if (name.find('/') != std::string::npos) return real_file(name, status);
  const char* directories = std::getenv("PATH");
  for (const std::string_view directory :
       base::split(directories != nullptr ? directories : "/bin:/usr/bin", ":")) {
    std::string path = real_file(std::string(directory) + "/" + name, status);
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

// A script's interpreter, or else the program itself.
std::string behind_script(const std::string& program) {
  const base::UniqueFd file = target::open_regular_file(program);
  std::array<char, kScriptLineBytes> start{};
  if (::read(file.get(), start.data(), start.size() - 1) < 2) return program;
  const std::string_view line(start.data());
  if (!line.starts_with("#!")) return program;
  const std::vector<std::string_view> words = base::split(line.substr(2), " \t\n");
  return words.empty() ? program : find_program(std::string(words.front()));
}

// Only the loader knows its search path. Invoked as ldd invokes it, it runs none of the program.
std::vector<std::string> libraries_of(const std::string& program) {
  const base::UniqueFd file = target::open_regular_file(program);
  const std::string loader = base::read_interpreter(base::read_from_fd(file.get()));
  if (loader.empty() || ::access(loader.c_str(), X_OK) != 0) return {};
  target::Command listing({loader, "--list", program}, target::Command::Stdio::kCaptured);
  listing.start();
  std::string text;
  while (listing.output_fd() >= 0 && text.size() < kMaxLoaderOutputBytes) {
    pollfd output{listing.output_fd(), POLLIN};
    if (::poll(&output, 1, kLoaderSilenceMs) == 0) break;
    text += listing.read_output();
  }
  std::vector<std::string> paths{loader};
  // "libc.so.6 => /lib/libc.so.6 (0x3f8c000000)"
  for (std::string_view line : base::split(text, "\n")) {
    constexpr std::string_view kArrow = " => ";
    if (const size_t arrow = line.find(kArrow); arrow != std::string_view::npos) {
      line.remove_prefix(arrow + kArrow.size());
    }
    paths.emplace_back(line.substr(0, line.rfind(" (0x")));
  }
  return paths;
}

std::vector<target::CodeMapping> files_of_command(const std::string& name) {
  const std::string program = program_of_command(name);
  std::vector<std::string> paths = libraries_of(program);
  paths.push_back(program);
  std::vector<target::CodeMapping> files;
  for (const std::string& path : paths) {
    struct stat status {};
    target::CodeMapping& file = files.emplace_back();
    file.path = real_file(path, status);
    file.tid = ::getpid();
    file.device = status.st_dev;
    file.inode = status.st_ino;
    file.time_ns = os::now_ns();
  }
  return files;
}

}  // namespace

std::string program_of_command(const std::string& name) {
  std::string program = find_program(name);
  if (program.empty()) {
    throw base::Error("cannot run " + name +
                      " on the board: there is no such program; give its path");
  }
  for (int depth = 0; depth < kMostInterpreters; ++depth) program = behind_script(program);
  if (!program.empty()) return program;
  throw base::Error("cannot run " + name +
                    " on the board: its interpreter is missing; check its first line");
}

wire::TargetBinaries list_target_binaries(const wire::StartRecording& request,
                                          BinaryCatalog& catalog) {
  const target::Target target(request);
  wire::TargetBinaries list;
  std::set<uint32_t> listed;
  const auto add = [&](const std::vector<target::CodeMapping>& mappings) {
    for (const target::CodeMapping& mapping : mappings) {
      const uint32_t id = mapping.path == kVdsoName ? 0 : catalog.identify(mapping);
      if (id != 0 && listed.insert(id).second) *list.add_binaries() = catalog.announce(id);
    }
  };
  for (const pid_t pid : target.is_whole_system() ? target::list_processes() : target.pids()) {
    if (pid != ::getpid()) add(target::code_mappings(pid));
  }
  if (!request.command().empty()) add(files_of_command(request.command(0)));
  return list;
}

}  // namespace flame::agent::symbols
