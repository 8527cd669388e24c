#include "host/cli/analysis.h"

#include <fmt/format.h>

#include <utility>

#include "common/base/error.h"
#include "common/options/event_aliases.h"
#include "host/cli/console.h"
#include "host/link/agent_paths.h"
#include "host/profiling/import/perf_data/perf_data_reader.h"
#include "host/profiling/input/input_reader.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/views/summary.h"
#include "host/support/cores.h"
#include "host/support/input_file.h"
#include "host/support/text.h"
#include "host/support/user_dirs.h"
#include "proto/control.pb.h"
#include "proto/recording.pb.h"

namespace flame::host::cli {
namespace {

// "faults:u" is page-faults and ":u". A tracepoint's colon starts no modifier.
std::pair<std::string_view, std::string_view> event_and_modifier(std::string_view name) {
  constexpr std::string_view kPerfModifiers = "ukhpPGHISDWe";
  const size_t colon = name.find_last_not_of(kPerfModifiers);
  const size_t length = colon < name.size() && name[colon] == ':' ? colon : name.size();
  return {options::without_alias(name.substr(0, length)), name.substr(length)};
}

const model::Measure* find_cpu_view(const model::Profile& profile) {
  for (const model::Measure& measure : profile.measures) {
    const std::string_view event = event_and_modifier(measure.name).first;
    if (event == "cycles" || event == "cpu-clock" || event == "task-clock") return &measure;
  }
  // A raw code may stand for cycles.
  return &profile.measures.front();
}

const model::Measure* find_view(const model::Profile& profile, std::string_view name) {
  if (name == "cpu") return find_cpu_view(profile);
  const auto [event, modifier] = event_and_modifier(name);
  std::vector<const model::Measure*> modified;
  for (const model::Measure& measure : profile.measures) {
    const auto [its_event, its_modifier] = event_and_modifier(measure.name);
    if (its_event != event) continue;
    if (its_modifier == modifier) return &measure;
    if (modifier.empty()) modified.push_back(&measure);
  }
  if (modified.size() == 1) return modified.front();
  // pprof's users know heap as inuse_space.
  const auto typed = std::ranges::find(profile.measures, name, [](const model::Measure& measure) {
    return model::info_of(measure.kind).pprof_type;
  });
  return typed == profile.measures.end() ? nullptr : &*typed;
}

std::vector<std::string> view_names(const model::Profile& profile) {
  std::vector<std::string> names;
  names.reserve(profile.measures.size());
  for (const model::Measure& measure : profile.measures) names.push_back(measure.name);
  return names;
}

std::string flag_for_view(const std::string& view) {
  const model::MeasureInfo* known = model::find_measure_info(view);
  return known ? std::string(known->flag) : "-e " + view + " if flamehost list shows such an event";
}

// The row that --view names, by its own name or by pprof's. Null for an event.
const model::MeasureInfo* measure_info_of(std::string_view view) {
  if (const model::MeasureInfo* named = model::find_measure_info(view)) return named;
  const auto* typed = std::ranges::find(model::kMeasures, view, &model::MeasureInfo::pprof_type);
  return typed == std::end(model::kMeasures) ? nullptr : typed;
}

bool may_sample(const wire::StartRecording& start, std::string_view view) {
  const auto plain = [](std::string_view name) {
    return support::ascii_lower(event_and_modifier(name).first);
  };
  std::vector<std::string> events(start.events().begin(), start.events().end());
  if (events.empty() || start.off_cpu()) events.emplace_back("cpu-clock");
  if (start.events().empty() && start.period() != 0) events.emplace_back("cycles");
  return std::ranges::any_of(events, [&](const std::string& event) {
    return event.find_first_of("/*?") != support::kAbsent || plain(event) == plain(view);
  });
}

// "cpu, off-cpu, wall, alloc"
std::string view_choices() {
  std::vector<std::string> names{"cpu"};
  for (const model::MeasureInfo& measure : model::kMeasures) names.emplace_back(measure.name);
  return support::joined(names);
}

}  // namespace

void Analysis::declare(Arguments& arguments) {
  declare_without_filters(arguments);
  arguments.heading("Filters");
  arguments.option("--pid", "PID,...", filters_.pids, "Keep only these processes");
  arguments.option("--process", "NAME|PID,...", filters_.processes, "Keep processes by name or id");
  arguments.option("--tid", "TID,...", filters_.tids, "Keep only these threads");
  arguments.option("--comm,--comms", "NAME,...", filters_.comms,
                   "Keep only threads with these names");
  arguments.option("--thread", "NAME|TID,...", filters_.threads, "Keep threads by name or id");
  arguments.option("-C,--cpu", "CPUS", filters_.cpus, "Keep only these CPUs, as in 0,2-3");
  arguments.option("--time", "START,END", filters_.time,
                   "Keep only this time range, as in 1.5,4 or 500ms,2s; either end is optional");
  arguments.option("--span", "NAME", filters_.span,
                   "Keep only what threads did inside their spans of this name");
  arguments.option("--slower-than", "TIME", filters_.slower_than,
                   "With --span, only the spans that lasted longer, as in 20ms");
  arguments.option("--focus", "REGEX", filters_.focus, "Keep only stacks with a matching function");
  arguments.option("--ignore", "REGEX", filters_.ignore, "Drop stacks with a matching function");
}

void Analysis::declare_symbols(Arguments& arguments, const std::string& heading) {
  arguments.heading(heading);
  arguments.option("-s,--symbols", "PATH", symbols_,
                   "An unstripped binary, a debug file, or a directory to search; repeatable");
  arguments.option("--sysroot", "DIR", sysroot_, "A copy of the board's root file system");
  arguments.option("--vmlinux", "FILE", vmlinux_,
                   "The board's kernel, for its inlined functions, files and lines");
  arguments.option("--debuginfod", "URL", debuginfod_urls_,
                   "A debuginfod server to ask for missing files; repeatable");
}

void Analysis::declare_without_filters(Arguments& arguments) {
  declare_symbols(arguments, "Symbols and measure");
  arguments.option("--view", "NAME", view_,
                   view_choices() + ", or an event's name (default: the first recorded)");
}

binaries::SearchPaths Analysis::search_paths() const {
  binaries::SearchPaths paths{.symbols = {symbols_.begin(), symbols_.end()}};
  paths.agents = link::agent_files();
  if (!sysroot_.empty()) paths.sysroot = sysroot_;
  if (!vmlinux_.empty()) paths.vmlinux = vmlinux_;
  if (const auto cache = support::cache_dir()) {
    paths.cache = *cache / "binaries";
    paths.tree_indexes = *cache / "trees";
  }
  paths.debuginfod_urls = fmt::to_string(fmt::join(debuginfod_urls_, " "));
  return paths;
}

model::Profile Analysis::load(const std::string& input, flame_file::AnalysisKeeper* keeper) const {
  const model::Filter filter(filters_);
  model::Profile profile = load_unfiltered(input, keeper);
  filter.apply(profile, support::input_name(input));
  return profile;
}

model::Profile Analysis::load_unfiltered(const std::string& input,
                                         flame_file::AnalysisKeeper* keeper) const {
  const std::string path = perf_data::perf_data_within(input);
  flame_file::ImportOptions options{.keeper = keeper};
  if (std::error_code ignored; path != "-" && std::filesystem::is_regular_file(path, ignored)) {
    options.reread = std::bind_front(support::read_input_in_pieces, path);
  }
  input::InputReader reader(support::input_name(input), search_paths(), {}, std::move(options));
  support::read_input_in_pieces(path, [&](std::string_view piece) { reader.feed(piece); });
  return reader.finish();
}

const model::Measure& Analysis::view(const model::Profile& profile) const {
  if (view_.empty()) return profile.measures.front();
  if (model::is_folded_text(profile) && view_ != "cpu") {
    throw base::Error("folded text has one measure only; leave out --view");
  }
  if (const model::Measure* measure = find_view(profile, view_)) return *measure;
  if (profile.origin.format != model::SourceFormat::kOwn) {
    throw base::Error(fmt::format("this {} profile has no view '{}', only {}",
                                  model::name_of(profile.origin.format), view_,
                                  fmt::join(view_names(profile), ", ")));
  }
  if (const model::MeasureInfo* wanted = model::find_measure_info(view_);
      wanted && wanted->flag == "--alloc" && find_view(profile, "alloc")) {
    throw base::Error(fmt::format(
        "this recording has no view '{}', because the release that made it did not follow frees; "
        "use --view alloc, or record again with --alloc",
        view_));
  }
  throw base::Error(fmt::format("this recording has no view '{}', only {}; record with {}", view_,
                                fmt::join(view_names(profile), ", "), flag_for_view(view_)));
}

void Analysis::check_view(const wire::StartRecording& start) const {
  if (view_.empty() || view_ == "cpu") return;
  if (const model::MeasureInfo* wanted = measure_info_of(view_)) {
    if (wanted->has_duration ? start.off_cpu() : start.has_alloc()) return;
    throw base::UsageError(
        fmt::format("--view {} needs {}; add that, or leave out --view", view_, wanted->flag));
  }
  if (may_sample(start, view_)) return;
  throw base::UsageError(
      fmt::format("--view takes {}, or an event that is recorded, and '{}' is none of them; add {}",
                  view_choices(), view_, flag_for_view(view_)));
}

void Analysis::check_view(const wire::Header& header) const {
  if (view_.empty() || view_ == "cpu" || measure_info_of(view_)) return;
  model::Profile profile;
  for (const wire::Event& event : header.events())
    profile.measures.push_back({.name = event.name()});
  view(profile);
}

model::Profile analyze_recording(const std::string& input,
                                 flame_file::RecordingAnalyzer& analyzer) {
  analyzer.use_cores(support::usable_cores());
  support::read_input_in_pieces(input, [&](std::string_view piece) { analyzer.feed(piece); });
  return analyzer.finish();
}

void print_other_views(const model::Profile& profile, const model::Measure& shown) {
  std::vector<std::string> names = view_names(profile);
  std::erase(names, shown.name);
  if (names.empty()) return;
  print_note(fmt::format("This is {}; with --view, flame and report also show {}", shown.name,
                         fmt::join(names, ", ")));
}

ShownMeasures with_waits(const model::Profile& profile, ShownMeasures shown) {
  for (const model::Measure& measure : profile.measures) {
    if (measure.kind == model::MeasureKind::kOffCpu) shown.push_back(&measure);
  }
  return shown;
}

void Analysis::declare_warnings(Arguments& arguments) {
  arguments.flag("--all-warnings", all_warnings_,
                 "Print every warning, not only the three that affect most samples");
}

views::ChosenWarnings Analysis::choose_warnings(const model::Profile& profile,
                                                const ShownMeasures& shown) const {
  if (!all_warnings_) return views::choose_warnings(profile, profile.warnings, shown);
  views::ChosenWarnings all{profile.warnings};
  std::erase_if(all.shown, [](const auto& each) { return each.code == model::kFilteredCode; });
  return all;
}

void Analysis::print_warnings(const model::Profile& profile, const ShownMeasures& shown,
                              bool with_filters) const {
  const std::string filters = views::filter_line(profile);
  if (with_filters && !filters.empty()) print_note(filters);
  const views::ChosenWarnings chosen = choose_warnings(profile, shown);
  for (const model::Warning& warning : chosen.shown) print_warning(warning.text);
  if (!chosen.others.empty())
    print_note("--all-warnings lists " + views::more_warnings_text(chosen));
}

}  // namespace flame::host::cli
