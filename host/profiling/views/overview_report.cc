#include "host/profiling/views/overview_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "host/profiling/model/known_binaries.h"
#include "host/profiling/views/report_cells.h"
#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/private_text.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::views {
namespace {

using OverviewItem = OverviewWords::Item;

constexpr size_t kProcessesNamed = 4;
constexpr size_t kOwnFunctionsNamed = 5;
constexpr double kLeastOwnPercent = 1;
constexpr size_t kPathFunctionsNamed = 6;
constexpr size_t kBriefNameColumns = 40;
constexpr std::string_view kLeftOut = "…";

std::string brief_text(std::string_view text) {
  return render::cut_text(support::printable(text), kBriefNameColumns);
}

std::string frame_name(const model::Profile& profile, model::FrameId id, size_t columns) {
  const model::Frame& frame = profile.frames[id];
  return shown_name({.name = profile.strings[frame.function], .kernel = frame.kernel}, columns);
}

// A function with no weight of its own has no line to point at.
bool has_line(const model::Profile& profile, const OwnCost& cost) {
  return cost.self > 0 && profile.frames[cost.frame].line > 0;
}

std::string source_text(const model::Profile& profile, const OwnCost& cost) {
  if (!has_line(profile, cost)) return "";
  const model::Frame& frame = profile.frames[cost.frame];
  return fmt::format("{}:{}", brief_text(support::file_name_of(profile.strings[frame.file])),
                     frame.line);
}

std::string callee_text(const model::Profile& profile, const OwnCost& cost) {
  return cost.callee ? frame_name(profile, *cost.callee, kBriefNameColumns) : "";
}

std::vector<OverviewItem> process_items(const model::Profile& profile, const Overview& overview) {
  const std::vector<ProcessCost>& costs = overview.processes;
  if (costs.empty() || (costs.size() == 1 && costs[0].pids.size() == 1)) return {};
  std::vector<OverviewItem> items;
  const size_t named = costs.size() == kProcessesNamed + 1 ? costs.size() : kProcessesNamed;
  uint64_t rest = overview.whole;
  for (size_t rank = 0; rank < std::min(named, costs.size()); ++rank) {
    const ProcessCost& cost = costs[rank];
    const size_t count = cost.pids.size();
    items.push_back({.name = brief_text(profile.strings[cost.name]) +
                             (count > 1 ? " ×" + support::grouped(count) : ""),
                     .share = share_text(cost.weight, overview.whole),
                     .thread = cost.thread});
    rest -= cost.weight;
  }
  if (costs.size() > named) {
    items.push_back(
        {support::grouped(costs.size() - named) + " others", share_text(rest, overview.whole)});
  }
  return items;
}

// "work (gateway)" if another binary has a function of that name, as in a diff.
std::string own_name(const model::Profile& profile, const Overview& overview, model::FrameId id) {
  const model::Frame& frame = profile.frames[id];
  const bool is_shared = std::ranges::any_of(overview.own, [&](const OwnCost& cost) {
    const model::Frame& other = profile.frames[cost.frame];
    return other.function == frame.function && other.module != frame.module;
  });
  const std::string module = is_shared ? module_name(profile, frame.module) : "";
  // The files of perf inject --jit are only successive compilations.
  const bool tells_apart = !module.empty() && !model::is_jitted(module);
  return frame_name(profile, id, kBriefNameColumns) +
         (tells_apart ? " (" + brief_text(module) + ")" : "");
}

std::vector<OverviewItem> own_items(const model::Profile& profile, const Overview& overview) {
  std::vector<OverviewItem> items;
  for (const OwnCost& cost : overview.own) {
    if (items.size() == kOwnFunctionsNamed) break;
    if (!items.empty() && percent(cost.self, overview.whole) < kLeastOwnPercent) break;
    items.push_back({own_name(profile, overview, cost.frame), share_text(cost.self, overview.whole),
                     source_text(profile, cost),
                     cost.callee ? "mostly in " + callee_text(profile, cost) : "", cost.frame});
  }
  return items;
}

std::string own_note_for(const model::Profile& profile, const Overview& overview) {
  if (overview.basis == OwnCode::Basis::kUnknown) {
    return profile.modules.empty()
               ? "This profile names no binaries or source files to tell your code by."
               : "No function is known to be yours; give your unstripped build with -s.";
  }
  if (overview.own.empty()) return "None of these stacks has a function of yours.";
  return std::string("Each has the library and kernel code that it calls.") +
         (overview.basis == OwnCode::Basis::kGuess
              ? " No -s names your build, so any program with symbols counts."
              : "");
}

// From the first own function, or else main, to what the last own function calls.
std::span<const HottestPath::Step> telling_part(const model::Profile& profile,
                                                std::span<const HottestPath::Step> steps) {
  auto first = std::ranges::find_if(steps, &HottestPath::Step::is_own);
  if (first == steps.end()) {
    first = std::ranges::find_if(steps, [&](const HottestPath::Step& step) {
      return profile.strings[profile.frames[step.frame].function] == "main";
    });
    return first == steps.end() ? steps : std::span(first, steps.end());
  }
  const auto after_own = std::find_if(steps.rbegin(), steps.rend(), [](const auto& step) {
                           return step.is_own;
                         }).base();
  return {first, after_own == steps.end() ? after_own : after_own + 1};
}

std::vector<OverviewItem> path_items(const model::Profile& profile, const Overview& overview,
                                     std::span<const HottestPath::Step> steps) {
  std::vector<OverviewItem> items;
  const auto is_left_out = [](const OverviewItem& item) { return !item.frame; };
  for (size_t place = 0; place < steps.size(); ++place) {
    const model::FrameId frame = steps[place].frame;
    const bool calls_back = steps[0].is_own && !steps[place].is_own && place + 1 < steps.size();
    const bool recurs = place > 0 && profile.frames[frame].function ==
                                         profile.frames[steps[place - 1].frame].function;
    if (calls_back && !is_left_out(items.back())) items.push_back({std::string(kLeftOut)});
    if (calls_back || recurs) continue;
    items.push_back({.name = frame_name(profile, frame, kBriefNameColumns), .frame = frame});
  }
  if (items.size() > kPathFunctionsNamed + 1) {
    items.erase(items.begin() + 1, items.end() - (kPathFunctionsNamed - 1));
    if (!is_left_out(items[1])) items.insert(items.begin() + 1, {std::string(kLeftOut)});
  }
  const HottestPath& path = overview.path;
  if (!path.threads.empty()) items.insert(items.begin(), {brief_text(path.threads)});
  if (overview.processes.size() > 1 && path.process != path.threads) {
    items.insert(items.begin(),
                 {.name = brief_text(path.process), .thread = overview.processes[0].thread});
  }
  return items;
}

support::Json function_json(const model::Profile& profile, model::FrameId id) {
  const model::Frame& frame = profile.frames[id];
  return {{"name", profile.strings[frame.function]},
          {"module", frame.module == model::kNoModule ? "" : profile.modules[frame.module].path},
          {"kernel", frame.kernel}};
}

support::Json own_functions_json(const model::Profile& profile, const Overview& overview) {
  support::Json functions = support::Json::array();
  for (const OwnCost& cost : overview.own) {
    const model::Frame& frame = profile.frames[cost.frame];
    support::Json& entry = functions.emplace_back(function_json(profile, cost.frame));
    entry["self"] = cost.self;
    entry["total"] = cost.total;
    entry["self_percent"] = percent(cost.self, overview.whole);
    entry["total_percent"] = percent(cost.total, overview.whole);
    for (const char* key : {"file", "line", "mostly_in"}) entry[key] = nullptr;
    if (has_line(profile, cost)) {
      entry["file"] = support::shareable_text(profile.strings[frame.file]);
      entry["line"] = frame.line;
    }
    if (cost.callee) entry["mostly_in"] = profile.strings[profile.frames[*cost.callee].function];
  }
  return functions;
}

}  // namespace

OverviewWords::OverviewWords(const model::Profile& profile, const Overview& overview) {
  if (overview.whole == 0) return;
  processes = process_items(profile, overview);
  own = own_items(profile, overview);
  // No flag could make folded text say more.
  if (!own.empty() || !profile.modules.empty()) own_note = own_note_for(profile, overview);
  const auto steps = telling_part(profile, overview.path.steps);
  if (steps.empty()) return;
  path = path_items(profile, overview, steps);
  path_share = share_text(steps.back().total, overview.whole);
}

void write_overview(std::ostream& out, const model::Profile& profile, const Overview& overview) {
  const OverviewWords words(profile, overview);
  const auto write_lines = [&](std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      if (!line.empty()) out << fmt::format("{:<14}{}\n", std::exchange(label, ""), line);
    }
  };

  std::vector<std::string> parts;
  parts.reserve(words.processes.size());
  for (const OverviewItem& item : words.processes) parts.push_back(item.share + " " + item.name);
  write_lines("Processes", {support::joined(std::exchange(parts, {}), " · ")});

  std::vector<TableRow> rows;
  rows.reserve(words.own.size());
  for (const OverviewItem& item : words.own) {
    rows.push_back({item.share, item.name, item.source, item.callee});
  }
  std::vector<std::string> lines =
      aligned_lines({kNumberColumn, kTextColumn, kTextColumn, kTextColumn}, rows);
  lines.push_back(words.own_note);
  write_lines("Your code", lines);

  for (const OverviewItem& item : words.path) parts.push_back(item.name);
  write_lines("Hottest path",
              {support::joined({words.path_share, support::joined(parts, " → ")}, "  ")});
}

void write_own_functions(std::ostream& out, const model::Profile& profile,
                         const model::Measure& measure, const Overview& overview, size_t max_rows) {
  std::vector<OwnCost> costs = overview.own;
  uint64_t elsewhere = overview.whole;
  for (const OwnCost& cost : costs) elsewhere -= cost.self;
  const std::string more = keep_first(costs, max_rows);
  std::vector<TableRow> rows = {
      {"self", "total", weight_heading(measure), "function", "module", "line", "mostly in"}};
  for (const OwnCost& cost : costs) {
    rows.push_back({share_text(cost.self, overview.whole), share_text(cost.total, overview.whole),
                    weight_text(measure, cost.self),
                    frame_name(profile, cost.frame, support::kMaxNameColumns),
                    support::printable(module_name(profile, profile.frames[cost.frame].module)),
                    source_text(profile, cost), callee_text(profile, cost)});
  }
  if (!costs.empty()) {
    write_rows(out,
               {kShareColumn, kShareColumn, kNumberColumn, kTextColumn, kTextColumn, kTextColumn,
                kTextColumn},
               rows);
    out << more << '\n';
  }
  out << own_note_for(profile, overview) << '\n';
  if (!costs.empty() && elsewhere > 0) {
    out << share_text(elsewhere, overview.whole) << " is in stacks with no function of yours.\n";
  }
}

support::Json overview_json(const model::Profile& profile, const Overview& overview) {
  support::Json processes = support::Json::array();
  for (const ProcessCost& cost : overview.processes) {
    processes.push_back({{"name", profile.strings[cost.name]},
                         {"pids", cost.pids},
                         {"total", cost.weight},
                         {"total_percent", percent(cost.weight, overview.whole)}});
  }
  support::Json steps = support::Json::array();
  for (const HottestPath::Step& step : overview.path.steps) {
    support::Json& entry = steps.emplace_back(function_json(profile, step.frame));
    entry["own"] = step.is_own;
    entry["total"] = step.total;
    entry["total_percent"] = percent(step.total, overview.whole);
  }
  constexpr const char* kBases[] = {"unknown", "symbols", "guess"};
  return {{"processes", std::move(processes)},
          {"own_code", kBases[static_cast<size_t>(overview.basis)]},
          {"own_functions", own_functions_json(profile, overview)},
          {"hottest_path",
           {{"process", overview.path.process},
            {"thread", overview.path.threads},
            {"frames", std::move(steps)}}}};
}

}  // namespace flame::host::views
