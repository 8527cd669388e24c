#include "host/cli/analysis.h"

#include <fmt/format.h>

#include <utility>

#include "host/cli/console.h"
#include "host/support/input_file.h"
#include "host/support/user_dirs.h"
#include "proto/error.h"
#include "proto/framing.h"

namespace flame {
namespace {

void check_starts_recording(std::string_view start, const std::string& source) {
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
  RecordingAnalyzer analyzer(input_name(input), search_paths());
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
  bool first = true;
  read_input_in_pieces(input, [&](std::string_view piece) {
    if (std::exchange(first, false)) check_starts_recording(piece, input_name(input));
    analyzer.feed(piece);
  });
  return analyzer.finish();
}

void print_warnings(const Profile& profile) {
  for (const Warning& warning : profile.warnings) print_warning(warning.text);
}

}  // namespace flame
