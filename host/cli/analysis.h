#pragma once

#include <string>
#include <vector>

#include "host/cli/command_line.h"
#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/profile.h"
#include "host/profiling/views/warning_choice.h"

namespace flame::wire {
class Header;
class StartRecording;
}  // namespace flame::wire

namespace flame::host::cli {

inline constexpr const char* kInputHelp =
    "A recording, perf.data, perf script text, folded stacks, pprof, bpftrace maps or gmon.out; - "
    "is standard input";

inline constexpr const char* kOwnHelp =
    "List only your functions, each with the library and kernel code that it calls";
inline constexpr const char* kChildrenHelp = "Rank by total, which includes callees";

using ShownMeasures = std::vector<const model::Measure*>;

// Those of its waits, if any, which is what the tables of latency show.
ShownMeasures with_waits(const model::Profile& profile, ShownMeasures shown);

// The flags and steps shared by every command that reads a profile.
class Analysis {
 public:
  void declare(Arguments& arguments);
  // For a command that records, whose --pid and --cpu say what to sample.
  void declare_without_filters(Arguments& arguments);

  void declare_symbols(Arguments& arguments, const std::string& heading = "Symbols");

  // For a command that calls print_warnings.
  void declare_warnings(Arguments& arguments);
  bool wants_all_warnings() const { return all_warnings_; }

  binaries::SearchPaths search_paths() const;

  // Prints the three that matter most to what is shown, or all with --all-warnings. Pass false for
  // `with_filters` if a table already names the filters.
  void print_warnings(const model::Profile& profile, const ShownMeasures& shown,
                      bool with_filters = true) const;
  // The same warnings, for a command that prints each only once.
  views::ChosenWarnings choose_warnings(const model::Profile& profile,
                                        const ShownMeasures& shown) const;

  // `input` is a path, or "-" for standard input: a recording or folded text. Applies the filters.
  model::Profile load(const std::string& input, flame_file::AnalysisKeeper* keeper = nullptr) const;
  model::Profile load_unfiltered(const std::string& input,
                                 flame_file::AnalysisKeeper* keeper = nullptr) const;
  const model::FilterFlags& filters() const { return filters_; }

  // Sets the view to use if --view was not given.
  void prefer_view(model::MeasureKind kind) {
    if (view_.empty()) view_ = model::info_of(kind).name;
  }
  // The measure that --view names.
  const model::Measure& view(const model::Profile& profile) const;
  // Each throws if such a recording will lack it. Only the header has the names that the board
  // gives to a pattern or a PMU's terms.
  void check_view(const wire::StartRecording& start) const;
  void check_view(const wire::Header& header) const;

 private:
  std::vector<std::string> symbols_;
  std::string sysroot_;
  std::string vmlinux_;
  std::vector<std::string> debuginfod_urls_;
  std::string view_;
  model::FilterFlags filters_;
  bool all_warnings_ = false;
};

// Feeds the whole of `input` to the analyzer.
model::Profile analyze_recording(const std::string& input, flame_file::RecordingAnalyzer& analyzer);

void print_other_views(const model::Profile& profile, const model::Measure& shown);

}  // namespace flame::host::cli
