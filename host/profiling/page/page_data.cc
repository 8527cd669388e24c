#include "host/profiling/page/page_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "host/profiling/model/known_fields.h"
#include "host/profiling/page/page_columns.h"
#include "host/profiling/page/page_latency.h"
#include "host/profiling/page/page_memory.h"
#include "host/profiling/page/page_overview.h"
#include "host/profiling/page/page_tracks.h"
#include "host/profiling/page/summed_rows.h"
#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/flame_svg.h"
#include "host/profiling/views/report.h"
#include "host/profiling/views/spike.h"
#include "host/profiling/views/summary.h"
#include "host/profiling/views/trigger_report.h"
#include "host/profiling/views/warning_choice.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::page {
namespace {

using PageJson = nlohmann::json;

constexpr int kPageDataVersion = 1;
// Finer than a timeline can show; the digits below it are noise that would not compress.
constexpr uint64_t kCoarseTickNs = 100'000;
// Of all measures together. A page with this many opens in a second or two.
constexpr size_t kMostRows = 1'200'000;

uint64_t tick_ns_of(const model::Profile& profile) {
  return has_waits_or_spans(profile) ? kLatencyTickNs : kCoarseTickNs;
}

// Sorted, since a live analysis and a stored one may number the same modules differently.
std::vector<std::string> module_paths(const model::Profile& profile) {
  std::vector<std::string> paths;
  paths.reserve(profile.modules.size());
  for (const model::Module& module : profile.modules) paths.push_back(module.path);
  std::ranges::sort(paths);
  return paths;
}

PageJson table_json(const model::Profile& profile, const views::FunctionTable& table,
                    const std::vector<std::string>& paths) {
  PageJson names = PageJson::array();
  for (const views::Function& function : table.functions) {
    const std::string name = support::printable(function.name);
    names.push_back(function.kind == model::FunctionKind::kCode ? render::name_forms(name)
                                                                : std::vector{name});
  }
  const auto module_from_one = [&](const views::Function& function) -> ptrdiff_t {
    if (function.module == model::kNoModule) return 0;
    const std::string& path = profile.modules[function.module].path;
    return std::ranges::lower_bound(paths, path) - paths.begin() + 1;
  };
  return {{"names", std::move(names)},
          {"module", column(table.functions, module_from_one)},
          {"kind", column(table.functions, &views::Function::kind)},
          {"kernel", column(table.functions, &views::Function::kernel)},
          {"all", table.all}};
}

PageJson frames_json(const model::Profile& profile, const views::FunctionTable& table) {
  std::vector<std::string> files{""};
  std::vector<uint32_t> file_of_string(profile.strings.size());
  for (const model::Frame& frame : profile.frames) {
    if (frame.file == model::kEmptyString || file_of_string[frame.file] != 0) continue;
    file_of_string[frame.file] = files.size();
    files.push_back(support::printable(profile.strings[frame.file]));
  }
  return {{"files", files},
          {"function", column(table.of_frame)},
          {"file",
           column(profile.frames, [&](const model::Frame& f) { return file_of_string[f.file]; })},
          {"line", column(profile.frames, &model::Frame::line)},
          {"state", column(profile.frames, &model::Frame::state)},
          {"waitMechanism", column(profile.frames, &model::Frame::wait_mechanism)},
          {"inlined", column(profile.frames, &model::Frame::inlined)}};
}

PageJson threads_json(const model::Profile& profile, const views::FunctionTable& table) {
  PageJson threads = PageJson::array();
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    const model::Thread& thread = profile.threads[i];
    threads.push_back({{"pid", thread.pid},
                       {"tid", thread.tid},
                       {"function", table.of_thread[i]},
                       {"boxes", table.process_and_threads[i]},
                       {"process", support::printable(profile.strings[thread.process_name])}});
  }
  return threads;
}

PageJson rows_json(const model::Measure& measure, uint64_t tick_ns) {
  return {{"tick", delta_column(measure.time_ns, [&](uint64_t ns) { return ns / tick_ns; })},
          {"thread", column(measure.thread)},
          {"cpu", column(measure.cpu)},
          {"stack", column(measure.stack)},
          {"weight", column(measure.weight)}};
}

std::optional<SummedRows> summed_for_page(const model::Profile& profile,
                                          const model::Measure& measure) {
  // Waits and spans need exact times.
  if (has_waits_or_spans(profile)) return std::nullopt;
  const size_t large = std::ranges::count_if(
      profile.measures, [](const model::Measure& each) { return each.size() > kMostRows / 8; });
  return sum_rows(profile, measure, kMostRows / std::max<size_t>(large, 1));
}

std::string summed_text(const SummedRows& summed) {
  const std::string kept =
      summed.kept_seconds == 0
          ? ""
          : fmt::format(", but every sample is kept in {} unusual second{}", summed.kept_seconds,
                        summed.kept_seconds == 1 ? "" : "s");
  return fmt::format(
      "to keep this page small, samples are summed: the times of activity are exact to {}, and "
      "those of stacks and CPUs to {}{}; for a closer look, draw a part with --time",
      support::span_text(base::to_seconds(summed.slice_ns)),
      support::span_text(base::to_seconds(summed.step_ns)), kept);
}

PageJson sums_json(const SummedRows& summed, uint64_t tick_ns) {
  using Slice = SummedRows::Slice;
  const auto tick = [&](const Slice& slice) { return slice.first_ns / tick_ns; };
  const auto ticks = [&](const Slice& slice) { return slice.last_ns / tick_ns + 1 - tick(slice); };
  return {{"group", delta_column(summed.group, std::identity{})},
          {"slices",
           {{"tick", delta_column(summed.slices, tick)},
            {"ticks", column(summed.slices, ticks)},
            {"group", delta_column(summed.slices, &Slice::group)},
            {"weight", column(summed.slices, &Slice::weight)}}}};
}

// The weight that counts as one sample in judging noise, by Kish's effective sample size.
double sample_weight(const model::Measure& measure) {
  double squares = 0;
  for (const uint64_t weight : measure.weight) squares += static_cast<double>(weight) * weight;
  return squares == 0 ? 1 : std::round(squares / std::max<uint64_t>(total_weight(measure), 1));
}

PageJson measure_json(const model::Profile& profile, const model::Measure& measure) {
  auto [texts, other_texts, others_count] = views::brief_caveats(profile, measure);
  for (std::string& text : other_texts) text = support::printable(text);
  const std::optional<SummedRows> summed = summed_for_page(profile, measure);
  if (summed) texts.push_back(summed_text(*summed));
  for (std::string& text : texts) text = support::printable(text);
  PageJson json = {{"name", support::printable(measure.name)},
                   {"unit", unit_json(measure.unit)},
                   {"hasDuration", measure.has_duration()},
                   {"hasRunningTime", model::info_of(measure.kind).has_running_time},
                   {"legendStates", views::legend_states(measure)},
                   {"summary", support::printable(views::measure_line(profile, measure))},
                   {"emptyText", views::empty_text(measure)},
                   {"sampleWeight", sample_weight(measure)},
                   {"caveats", texts}};
  if (!other_texts.empty()) json["moreCaveats"] = {{"count", others_count}, {"texts", other_texts}};
  if (summed) json["sums"] = sums_json(*summed, tick_ns_of(profile));
  json.update(has_waits_or_spans(profile) && measure.has_duration()
                  ? rows_by_thread_json(profile, measure)
                  : rows_json(summed ? summed->rows : measure, tick_ns_of(profile)));
  return json;
}

PageJson trigger_marks_json(const model::Profile& profile) {
  PageJson marks = PageJson::array();
  for (const model::Trigger& trigger : profile.triggers->fired) {
    marks.push_back({{"tick", trigger.time_ns / tick_ns_of(profile)},
                     {"condition", support::printable(trigger.condition)},
                     {"text", support::printable(views::trigger_line(trigger))}});
    if (marks.size() > views::kExplainedTriggers) continue;
    if (const std::optional<views::Spike> spike = views::find_spike(profile, trigger)) {
      marks.back()["spike"] = {{"text", support::printable(views::spike_text(*spike))},
                               {"from", fmt::format("{:.3f}", spike->from_s)},
                               {"to", fmt::format("{:.3f}", spike->to_s)}};
    }
  }
  return marks;
}

// The first and last ticks of the recording, or of what --time kept. Empty if they are not known.
std::vector<uint64_t> recorded_ticks(const model::Profile& profile) {
  const uint64_t from_ns = profile.kept_time.from_ns;
  const uint64_t to_ns = std::min(profile.kept_time.to_ns, profile.origin.duration_ns);
  if (from_ns >= to_ns || !model::has_field(profile, model::Field::kTime)) return {};
  return {from_ns / tick_ns_of(profile), (to_ns - 1) / tick_ns_of(profile)};
}

// For each of these ticks, the samples of any measure that come before it.
std::vector<uint64_t> samples_before(const model::Profile& profile, std::vector<uint64_t> ticks) {
  if (ticks.empty()) return ticks;
  std::vector<uint64_t> edges = ticks;
  std::ranges::sort(edges);
  std::vector<uint64_t> counts(edges.size() + 1);
  const uint64_t tick_ns = tick_ns_of(profile);
  for (const model::Measure& measure : profile.measures) {
    if (measure.has_duration()) continue;
    for (const uint64_t ns : measure.time_ns) {
      ++counts[std::ranges::upper_bound(edges, ns / tick_ns) - edges.begin()];
    }
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  for (uint64_t& tick : ticks) tick = counts[std::ranges::lower_bound(edges, tick) - edges.begin()];
  return ticks;
}

PageJson gaps_json(const model::Profile& profile) {
  using Gap = model::MissingSamples;
  const std::vector<Gap>& gaps = profile.gaps;
  const uint64_t tick_ns = tick_ns_of(profile);
  // A gap's own first and last ticks may be shared with a sample.
  std::vector<uint64_t> inner_edges;
  for (const Gap& gap : gaps) {
    inner_edges.push_back(gap.from_ns / tick_ns + 1);
    inner_edges.push_back(gap.to_ns / tick_ns);
  }
  return {{"from", delta_column(gaps, [&](const Gap& gap) { return gap.from_ns / tick_ns; })},
          {"to", delta_column(gaps, [&](const Gap& gap) { return gap.to_ns / tick_ns; })},
          {"cause", column(gaps, &Gap::cause)},
          {"count", column(gaps, &Gap::count)},
          {"samplesBefore", delta_column(samples_before(profile, inner_edges), std::identity{})}};
}

}  // namespace

nlohmann::json unit_json(const support::Unit& unit) {
  return {{"name", support::printable(unit.name())},
          {"singular", support::printable(unit.singular())},
          {"isMicroseconds", unit == support::Unit::kMicroseconds}};
}

std::string page_data(const model::Profile& profile, const model::Measure& shown_first,
                      std::string_view title, bool with_overview) {
  const views::FunctionTable table(profile);
  PageJson modules = PageJson::array();
  const std::vector<std::string> paths = module_paths(profile);
  for (const std::string& path : paths) modules.push_back(support::printable(path));
  PageJson states = PageJson::array();
  for (const model::ThreadStateInfo& state : model::kThreadStates) {
    states.push_back({{"name", state.name}, {"ramp", state.ramp}});
  }
  PageJson measures = PageJson::array();
  const auto own = with_overview ? std::optional(views::OwnCode(profile)) : std::nullopt;
  const auto add_measure = [&](const model::Measure& measure) {
    PageJson& json = measures.emplace_back(measure_json(profile, measure));
    // The memory panel is the overview of the heap.
    if (own && !views::tells_of_growth(profile, measure))
      json["overview"] = page_overview_json(profile, table, {profile, measure, *own});
  };
  add_measure(shown_first);
  for (const model::Measure& measure : profile.measures) {
    if (measure.name != shown_first.name) add_measure(measure);
  }
  PageJson data = {{"version", kPageDataVersion},
                   {"title", support::printable(title)},
                   {"board", support::printable(views::board_line(profile.origin))},
                   {"tickNs", tick_ns_of(profile)},
                   {"recordedTicks", recorded_ticks(profile)},
                   {"modules", std::move(modules)},
                   {"states", std::move(states)},
                   {"functions", table_json(profile, table, paths)},
                   {"frames", frames_json(profile, table)},
                   {"stacks",
                    {{"parent", delta_column(profile.stacks, &model::StackNode::parent)},
                     {"frame", column(profile.stacks, &model::StackNode::frame)}}},
                   {"threads", threads_json(profile, table)},
                   {"measures", std::move(measures)},
                   {"gaps", gaps_json(profile)}};
  if (profile.triggers) data["triggers"] = trigger_marks_json(profile);
  if (has_waits_or_spans(profile)) data["latency"] = latency_json(profile);
  if (profile.heap) data["memory"] = memory_json(profile, table, tick_ns_of(profile));
  if (profile.tracks) data["tracks"] = board_tracks_json(profile, tick_ns_of(profile));
  return boost::replace_all_copy(data.dump(), "<", "\\u003c");
}

}  // namespace flame::host::page
