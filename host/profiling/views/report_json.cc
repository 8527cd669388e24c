#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

#include "host/profiling/views/call_graph.h"
#include "host/profiling/views/growth_report.h"
#include "host/profiling/views/overview_report.h"
#include "host/profiling/views/report.h"
#include "host/profiling/views/report_cells.h"
#include "host/profiling/views/summary.h"
#include "host/profiling/views/tracks_report.h"
#include "host/profiling/views/trigger_report.h"
#include "host/support/json.h"
#include "host/support/private_text.h"

namespace flame::host::views {
namespace {

std::string module_path(const model::Profile& profile, model::ModuleId module) {
  return module == model::kNoModule ? "" : profile.modules[module].path;
}

std::vector<std::string> shareable_texts(std::vector<std::string> texts) {
  for (std::string& text : texts) text = support::shareable_text(text);
  return texts;
}

support::Json cpu_time_json(const std::optional<model::CpuTime>& time) {
  if (!time) return nullptr;
  return {{"sampled_ns", time->sampled_ns}, {"kernel_ns", time->kernel_ns}};
}

support::Json origin_json(const model::Origin& origin) {
  return {{"hostname", origin.hostname},
          {"model", origin.model},
          {"cores", origin.cores},
          {"arch", origin.arch},
          {"kernel_release", origin.kernel_release},
          {"target", origin.target},
          {"start_unix_s", support::or_null(origin.start_unix_s)},
          {"duration_ns", origin.duration_ns},
          {"cpu_time", cpu_time_json(origin.cpu_time)}};
}

void add_calls_json(const model::Profile& profile, const FunctionCost& cost, support::Json& entry) {
  if (profile.call_counts.empty()) return;
  entry["calls"] = cost.calls;
  entry["recursive_calls"] = cost.recursive_calls;
}

void add_states_json(const StateWeights& states, support::Json& entry) {
  entry["state"] = model::info_of(states.heaviest()).name;
  states.for_each([&](model::ThreadState state, uint64_t weight) {
    entry["states"][std::string(model::info_of(state).name)] = weight;
  });
}

uint64_t sample_count(const model::Profile& profile, const model::Measure& measure) {
  if (measure.unit == support::Unit::kSamples) return model::total_weight(measure);
  if (measure.stacks_estimated) return std::llround(model::estimated_samples(measure));
  if (!measure.objects.empty()) return std::reduce(measure.objects.begin(), measure.objects.end());
  // A row of pprof sums many samples, which a measure of that name counts.
  const auto counted = std::ranges::find(profile.measures, "samples", &model::Measure::name);
  return counted == profile.measures.end() ? measure.size() : model::total_weight(*counted);
}

support::Json functions_json(const model::Profile& profile, const model::Measure& measure,
                             bool by_total) {
  std::vector<FunctionCost> costs = hottest_first(profile, measure);
  if (by_total) rank_by_total(costs);
  const uint64_t whole = model::total_weight(measure);
  support::Json functions = support::Json::array();
  for (const FunctionCost& row : costs) {
    functions.push_back({{"name", row.function.name},
                         {"self", row.self},
                         {"total", row.total},
                         {"self_percent", percent(row.self, whole)},
                         {"total_percent", percent(row.total, whole)},
                         {"module", module_path(profile, row.function.module)},
                         {"kernel", row.function.kernel}});
    if (measure.has_duration()) add_states_json(row.states, functions.back());
    add_calls_json(profile, row, functions.back());
  }
  return functions;
}

support::Json weights_json(const CallGraph::Node& node, uint64_t self, uint64_t total) {
  return {{"index", node.index > 0 ? support::Json(node.index) : support::Json()},
          {"name", node.cost.function.name},
          {"self", self},
          {"children", total - self},
          {"total", total}};
}

support::Json call_graph_json(const model::Profile& profile, const model::Measure& measure,
                              const std::string& function) {
  const CallGraph graph(profile, measure);
  const auto arcs_json = [&](const std::vector<Arc>& arcs) {
    support::Json list = support::Json::array();
    for (const Arc& arc : arcs) {
      list.push_back(weights_json(graph.nodes[arc.other], arc.self, arc.total));
      if (!profile.call_counts.empty()) list.back()["calls"] = arc.calls;
    }
    return list;
  };
  support::Json entries = support::Json::array();
  for (const FunctionId id : graph.named(function)) {
    const CallGraph::Node& node = graph.nodes[id];
    support::Json& entry =
        entries.emplace_back(weights_json(node, node.cost.self, node.cost.total));
    entry["module"] = module_path(profile, node.cost.function.module);
    entry["kernel"] = node.cost.function.kernel;
    entry["recursive"] = node.cost.recursive;
    add_calls_json(profile, node.cost, entry);
    entry["callers"] = arcs_json(node.callers);
    entry["callees"] = arcs_json(node.callees);
  }
  return entries;
}

support::Json key_json(const model::Profile& profile, const Group& group, GroupKey key) {
  const model::Thread& thread = profile.threads[group.thread];
  const std::vector<std::string>& strings = profile.strings;
  if (key == GroupKey::kComm) return {{"comm", strings[thread.name]}};
  if (key == GroupKey::kThread) return {{"tid", thread.tid}, {"comm", strings[thread.name]}};
  if (key == GroupKey::kProcess) {
    return {{"pid", thread.pid}, {"process", strings[thread.process_name]}};
  }
  const model::Frame frame = group.frame ? profile.frames[*group.frame] : model::Frame{};
  const support::Json module = {{"module", module_path(profile, frame.module)}};
  support::Json function = {{"name", strings[frame.function]}, {"kernel", frame.kernel}};
  function.update(module);
  if (key != GroupKey::kLine) return key == GroupKey::kModule ? module : function;
  if (frame.line > 0) return {{"file", strings[frame.file]}, {"line", frame.line}};
  function.update(support::Json{{"file", nullptr}, {"line", nullptr}});
  return function;
}

support::Json groups_json(const model::Profile& profile, const model::Measure& measure,
                          const std::vector<GroupKey>& keys, bool by_total) {
  std::vector<Group> rows = group_samples(profile, measure, keys);
  if (by_total) rank_by_total(rows);
  const uint64_t whole = model::total_weight(measure);
  support::Json groups = support::Json::array();
  for (const Group& group : rows) {
    support::Json& entry = groups.emplace_back(support::Json::object());
    for (const GroupKey key : keys) entry.update(key_json(profile, group, key));
    entry["self"] = group.self;
    entry["total"] = group.total;
    entry["self_percent"] = percent(group.self, whole);
    entry["total_percent"] = percent(group.total, whole);
  }
  return groups;
}

}  // namespace

void write_report_json(std::ostream& out, const model::Profile& profile,
                       const model::Measure& measure, const ReportOptions& options) {
  support::Json modules = support::Json::array();
  for (const model::Module& module : profile.modules) {
    modules.push_back({{"path", module.path},
                       {"build_id", module.build_id},
                       {"status", model::name_of(module.status)},
                       {"files_used", shareable_texts(module.files_used)},
                       {"files_rejected", shareable_texts(module.files_rejected)}});
  }
  support::Json warnings = support::Json::array();
  for (const model::Warning& warning : profile.warnings) {
    warnings.push_back(
        {{"code", warning.code}, {"text", support::shareable_warning(warning.code, warning.text)}});
  }
  const uint64_t whole = model::total_weight(measure);
  support::Json report = {{"version", 1},
                          {"event", measure.name},
                          {"unit", measure.unit.name()},
                          {"samples", sample_count(profile, measure)},
                          {"total", whole},
                          {"lost", profile.lost},
                          {"complete_stacks", model::complete_share(profile, measure)},
                          {"origin", origin_json(profile.origin)},
                          {"triggers", triggers_json(profile)},
                          {"warnings", std::move(warnings)}};
  Overview overview(profile, measure, OwnCode(profile));
  if (options.own && options.by_total) rank_by_total(overview.own);
  report.update(overview_json(profile, overview));
  support::Json functions =
      options.own ? report["own_functions"] : functions_json(profile, measure, options.by_total);
  report["functions"] = std::move(functions);
  report["modules"] = std::move(modules);
  if (measure.has_duration()) {
    report["has_wakeups"] = profile.scheduling.has_wakeups;
    const bool is_counted = !profile.scheduling.run_queue_times.empty();
    report["run_queue_us"] = is_counted ? support::Json(run_queue_us(profile)) : support::Json();
  }
  if (measure.stacks_estimated) report["stacks_estimated"] = true;
  if (tells_of_growth(profile, measure)) {
    report["growth"] = growth_json(growth::analyze_growth(profile));
  }
  if (profile.tracks) report["board_tracks"] = tracks_json(profile);
  if (options.callers) report["call_graph"] = call_graph_json(profile, measure, options.function);
  if (!options.groups.empty()) {
    report["groups"] = groups_json(profile, measure, options.groups, options.by_total);
  }
  out << support::json_text(report, options.one_line ? support::kOneLine : 2) << '\n';
}

}  // namespace flame::host::views
