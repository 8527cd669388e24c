#include "host/cli/analysis.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "host/cli/console.h"
#include "host/support/user_dirs.h"
#include "proto/error.h"
#include "proto/framing.h"
#include "proto/unique_fd.h"

namespace flame {
namespace {

constexpr size_t kReadBytes = 1 << 18;

std::string source_name(const std::string& input) {
  return input == "-" ? "standard input" : input;
}

void check_starts_recording(std::string_view start, const std::string& source) {
  if (start.empty()) throw Error(source + " is empty");
  if (!kMagic.starts_with(start.substr(0, kMagic.size()))) {
    throw Error(source + " is not a recording; give the .flame file that flamehost connect or " +
                "flameagent record wrote");
  }
}

}  // namespace

void Analysis::declare(Arguments& arguments) {
  arguments.heading("Symbols and measure");
  arguments.option("-s,--symbols", "PATH", symbols_,
                   "An unstripped binary, a debug file, or a tree to search; repeatable");
  arguments.option("--sysroot", "DIR", sysroot_, "The board's root file system");
  arguments.option("--view", "NAME", view_,
                   "cpu, or an event's name (default: the first recorded)");
}

SearchPaths Analysis::search_paths() const {
  SearchPaths paths{.symbols = {symbols_.begin(), symbols_.end()}};
  if (!sysroot_.empty()) paths.sysroot = sysroot_;
  if (const auto cache = cache_dir()) paths.cache = *cache / "binaries";
  return paths;
}

Profile Analysis::load(const std::string& input) const {
  RecordingAnalyzer analyzer(source_name(input), search_paths());
  return analyze_recording(input, analyzer);
}

const Measure& Analysis::view(const Profile& profile) const {
  if (view_.empty() || view_ == "cpu") return profile.measures.front();
  std::vector<std::string> names;
  for (const Measure& measure : profile.measures) {
    if (measure.name == view_) return measure;
    names.push_back(measure.name);
  }
  throw Error(fmt::format("this recording has no view '{}'; it has cpu and {}", view_,
                          fmt::join(names, ", ")));
}

Profile analyze_recording(const std::string& input, RecordingAnalyzer& analyzer) {
  const UniqueFd file(input == "-" ? dup(STDIN_FILENO) : open(input.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw errno_error("cannot open " + source_name(input));
  std::string buffer(kReadBytes, '\0');
  for (bool first = true;; first = false) {
    const ssize_t bytes = read(file.get(), buffer.data(), buffer.size());
    if (bytes < 0) throw errno_error("cannot read " + source_name(input));
    const std::string_view piece(buffer.data(), bytes);
    if (first) check_starts_recording(piece, source_name(input));
    if (piece.empty()) return analyzer.finish();
    analyzer.feed(piece);
  }
}

void print_warnings(const Profile& profile) {
  for (const Warning& warning : profile.warnings) print_warning(warning.text);
}

void check_not_a_recording(const std::string& output) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(output, ignored)) return;
  std::string start(kMagic.size(), '\0');
  std::ifstream(output, std::ios::binary).read(start.data(), std::ssize(start));
  if (start == kMagic) {
    throw UsageError(output + " is a recording, which this would overwrite; give -o another name");
  }
}

}  // namespace flame
