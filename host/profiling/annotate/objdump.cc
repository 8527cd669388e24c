#include "host/profiling/annotate/objdump.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/unique_fd.h"
#include "host/profiling/annotate/code_image.h"

namespace flame::host::annotate {
namespace {

namespace fs = std::filesystem;

// Toolchains for the architecture in PATH's order, so that an SDK that was put first wins. Then
// those that may know every architecture.
std::vector<std::string> programs_on_path(arch::Arch arch) {
  const std::string triplet(arch::arch_info(arch).triplet);
  const std::string prefix = triplet.substr(0, triplet.find('-') + 1);
  const char* path = std::getenv("PATH");
  std::vector<std::pair<int, std::string>> found;
  for (const std::string_view directory : base::split(path != nullptr ? path : "", ":")) {
    const size_t count_before = found.size();
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
      const std::string name = entry.path().filename();
      if (name.starts_with(prefix) && name.ends_with("-objdump"))
        found.emplace_back(0, entry.path());
      if (name == "objdump") found.emplace_back(1, entry.path());
      if (name == "llvm-objdump") found.emplace_back(2, entry.path());
    }
    std::sort(found.begin() + count_before, found.end());
  }
  std::ranges::stable_sort(found, {}, &std::pair<int, std::string>::first);
  std::vector<std::string> programs(found.size());
  std::ranges::transform(found, programs.begin(), &std::pair<int, std::string>::second);
  return programs;
}

base::UniqueFd memory_file() {
  base::UniqueFd file(memfd_create("objdump", MFD_CLOEXEC));
  if (!file) throw base::errno_error("cannot make a temporary file");
  return file;
}

std::string content_of(const base::UniqueFd& file) {
  std::string bytes(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

// Throws Error, with the first line of its complaint, unless it succeeds.
std::string output_of(std::vector<std::string> words, const base::UniqueFd& input) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const base::UniqueFd output = memory_file();
  const base::UniqueFd errors = memory_file();
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, errors.get(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &streams, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) throw base::errno_error("cannot start " + words[0], error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return content_of(output);
  const std::string complaint = content_of(errors);
  const std::vector<std::string_view> lines = base::split(complaint, "\n");
  throw base::Error(fmt::format("{} failed{}", words[0],
                                lines.empty() ? "" : fmt::format(" ({:.200})", lines.front())));
}

// "    11a4:\tadd\ta0,a0,a1"
std::map<uint64_t, std::string> parse_listing(std::string_view listing) {
  std::map<uint64_t, std::string> instructions;
  for (std::string_view line : base::split(listing, "\n")) {
    uint64_t address = 0;
    const char* end = std::from_chars(line.begin(), line.end(), address, 16).ptr;
    if (end == line.begin() || end == line.end() || *end != ':') continue;
    std::vector<std::string_view> words = base::split({end + 1, line.end()}, " \t");
    if (words.empty()) continue;
    instructions[address] = base::trimmed(
        fmt::format("{:<7} {}", words[0], fmt::join(words.begin() + 1, words.end(), " ")));
  }
  return instructions;
}

}  // namespace

std::map<uint64_t, std::string> disassemble(const binaries::BinaryFiles& files,
                                            const std::vector<symbolize::AddressRange>& ranges,
                                            const ObjdumpOptions& options) {
  const base::UniqueFd image = memory_file();
  write_code_image(image.get(), files, ranges);
  const arch::Arch arch = files.code->identity().arch;
  const bool is_chosen = !options.program.empty();
  std::string failure;
  for (const std::string& program :
       is_chosen ? std::vector{options.program} : programs_on_path(arch)) {
    std::vector<std::string> words{program, "-d", "-z", "--no-show-raw-insn", "/dev/stdin"};
    if (!options.style.empty()) words.insert(words.begin() + 1, {"-M", options.style});
    try {
      auto instructions = parse_listing(output_of(std::move(words), image));
      if (instructions.empty()) throw base::Error(program + " listed none");
      return instructions;
    } catch (const base::Error& error) {
      if (failure.empty()) failure = error.what();
    }
  }
  std::string package = "binutils-" + std::string(arch::arch_info(arch).triplet);
  std::ranges::replace(package, '_', '-');
  throw base::Error(fmt::format("{}; {}name an objdump for {} with --objdump PATH",
                                failure.empty() ? "there is no objdump on PATH" : failure,
                                is_chosen ? "" : "install the package " + package + ", or ",
                                arch::arch_name(arch)));
}

}  // namespace flame::host::annotate
