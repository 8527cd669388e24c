#include "host/profiling/views/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "host/profiling/views/call_graph.h"
#include "host/profiling/views/growth_report.h"
#include "host/profiling/views/overview_report.h"
#include "host/profiling/views/report_cells.h"
#include "host/profiling/views/summary.h"
#include "host/profiling/views/tracks_report.h"
#include "host/profiling/views/trigger_report.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::views {
namespace {

constexpr size_t kRuleColumns = 72;

// As gprof writes them: "200+800" for 200 calls from others and 800 from itself.
std::string calls_text(const FunctionCost& cost) {
  if (cost.recursive_calls > 0) return fmt::format("{}+{}", cost.calls, cost.recursive_calls);
  return cost.calls > 0 ? std::to_string(cost.calls) : "";
}

// "600/1200": of all the calls that others made to the callee.
std::string calls_text(const Arc& arc, const FunctionCost& callee, bool is_recursion) {
  if (arc.calls == 0) return "";
  return is_recursion ? std::to_string(arc.calls) : fmt::format("{}/{}", arc.calls, callee.calls);
}

// Most inputs count no calls, and get no such column.
void insert_calls(const model::Profile& profile, size_t place,
                  const std::vector<std::string>& cells, std::vector<TableColumn>& columns,
                  std::vector<TableRow>& rows) {
  if (profile.call_counts.empty()) return;
  columns.insert(columns.begin() + place, kNumberColumn);
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row].insert(rows[row].begin() + place, cells[row]);
  }
}

void write_functions(std::ostream& out, const model::Profile& profile,
                     const model::Measure& measure, const ReportOptions& options) {
  std::vector<FunctionCost> costs = hottest_first(profile, measure);
  if (options.by_total) rank_by_total(costs);
  if (costs.empty()) {
    out << "No sample has a stack.\n";
    return;
  }
  const std::string more = keep_first(costs, options.max_rows);
  const uint64_t whole = model::total_weight(measure);
  std::vector<TableRow> rows = {{"self", "total", weight_heading(measure), "function",
                                 profile.modules.empty() ? "" : "module"}};
  std::vector<std::string> calls = {"calls"};
  for (const FunctionCost& cost : costs) {
    calls.push_back(calls_text(cost));
    rows.push_back({share_text(cost.self, whole), share_text(cost.total, whole),
                    weight_text(measure, cost.self), shown_name(cost, support::kMaxNameColumns),
                    support::printable(module_name(profile, cost.function.module))});
  }
  std::vector columns = {kShareColumn, kShareColumn, kNumberColumn, kTextColumn, kTextColumn};
  insert_calls(profile, 3, calls, columns, rows);
  write_rows(out, columns, rows);
  out << more;
}

std::string key_text(const model::Profile& profile, const Group& group, GroupKey key) {
  const model::Thread& thread = profile.threads[group.thread];
  const auto text = [&](model::StringId id) { return support::printable(profile.strings[id]); };
  if (key == GroupKey::kComm) return text(thread.name);
  if (key == GroupKey::kThread) return fmt::format("{}:{}", thread.tid, text(thread.name));
  if (key == GroupKey::kProcess) return fmt::format("{}:{}", thread.pid, text(thread.process_name));
  if (!group.frame) return "[no stack]";

  const model::Frame& frame = profile.frames[*group.frame];
  if (key == GroupKey::kModule) return support::printable(module_name(profile, frame.module));
  if (key == GroupKey::kLine && frame.line > 0) {
    return fmt::format("{}:{}", text(frame.file), frame.line);
  }
  const Function function{.name = profile.strings[frame.function], .kernel = frame.kernel};
  return (key == GroupKey::kLine ? "[no line] " : "") +
         shown_name(function, support::kMaxNameColumns);
}

void write_groups(std::ostream& out, const model::Profile& profile, const model::Measure& measure,
                  const ReportOptions& options) {
  std::vector<Group> groups = group_samples(profile, measure, options.groups);
  if (options.by_total) rank_by_total(groups);
  const std::string more = keep_first(groups, options.max_rows);
  const uint64_t whole = model::total_weight(measure);
  std::vector<TableColumn> columns = {kShareColumn, kShareColumn, kNumberColumn};
  std::vector<TableRow> rows = {{"self", "total", weight_heading(measure)}};
  for (const Group& group : groups) {
    rows.push_back({share_text(group.self, whole), share_text(group.total, whole),
                    weight_text(measure, group.self)});
  }
  for (const GroupKey key : options.groups) {
    columns.push_back(kTextColumn);
    rows[0].emplace_back(plain_word(key));
    for (size_t place = 0; place < groups.size(); ++place) {
      rows[place + 1].push_back(key_text(profile, groups[place], key));
    }
  }
  write_rows(out, columns, rows);
  out << more;
}

std::string indexed_name(const CallGraph::Node& node) {
  return shown_name(node.cost.function, support::kMaxNameColumns) +
         (node.cost.recursive ? " <recursive>" : "") +
         (node.index > 0 ? fmt::format(" [{}]", node.index) : "");
}

void write_call_graph(std::ostream& out, const model::Profile& profile,
                      const model::Measure& measure, const ReportOptions& options) {
  const CallGraph graph(profile, measure);
  std::vector<FunctionId> shown = graph.named(options.function);
  const std::string more = keep_first(shown, options.max_rows);
  const uint64_t whole = model::total_weight(measure);

  std::vector<TableRow> rows = {{"index", "total", "self", "children", "function"}};
  const auto add_row = [&](std::string index, uint64_t self, uint64_t total, std::string name) {
    rows.push_back({std::move(index), share_text(total, whole), weight_text(measure, self),
                    weight_text(measure, total - self), std::move(name)});
  };
  std::vector<std::string> calls = {"calls"};
  for (const FunctionId id : shown) {
    const CallGraph::Node& node = graph.nodes[id];
    const auto add_arc = [&](const Arc& arc, FunctionId callee) {
      add_row("", arc.self, arc.total, "    " + indexed_name(graph.nodes[arc.other]));
      calls.push_back(calls_text(arc, graph.nodes[callee].cost, arc.other == id));
    };
    rows.emplace_back(rows[0].size());
    calls.emplace_back();
    // As in gprof, the heaviest caller and callee are next to the function.
    std::for_each(node.callers.rbegin(), node.callers.rend(), [&](auto& arc) { add_arc(arc, id); });
    const std::string module = support::printable(module_name(profile, node.cost.function.module));
    add_row(fmt::format("[{}]", node.index), node.cost.self, node.cost.total,
            support::joined({indexed_name(node), module}, " in "));
    calls.push_back(calls_text(node.cost));
    for (const Arc& arc : node.callees) add_arc(arc, arc.other);
  }
  std::vector columns = {kTextColumn, kShareColumn, kNumberColumn, kNumberColumn, kTextColumn};
  insert_calls(profile, 4, calls, columns, rows);

  out << fmt::format("Call graph, in {}: each function has its callers above and callees below\n\n",
                     weight_heading(measure));
  for (const std::string& line : aligned_lines(columns, rows)) {
    out << (line.empty() ? std::string(kRuleColumns, '-') : line) << '\n';
  }
  out << more;
}

void write_modules(std::ostream& out, const model::Profile& profile) {
  if (profile.modules.empty()) out << "The profile names no binaries.\n";
  const auto field = [&](std::string_view name, std::string_view value) {
    out << fmt::format("  {:<8}  {}\n", name, support::printable(value));
  };
  for (const model::Module& module : profile.modules) {
    out << support::printable(module.path) << '\n';
    field("status", model::name_of(module.status));
    field("build id", module.build_id.empty() ? "none" : module.build_id);
    for (const std::string& file : module.files_used) field("used", file);
    for (const std::string& file : module.files_rejected) field("rejected", file);
  }
}

void write_body(std::ostream& out, const model::Profile& profile, const model::Measure& measure,
                const ReportOptions& options) {
  if (options.modules) return write_modules(out, profile);
  if (!options.function.empty()) return write_call_graph(out, profile, measure, options);
  if (tells_of_growth(profile, measure) && options.groups.empty()) {
    write_growth_text(out, growth::analyze_growth(profile), options.max_rows);
    if (options.growth_only || model::total_weight(measure) == 0) return;
    out << '\n';
  }
  if (model::total_weight(measure) == 0 && profile.call_counts.empty()) {
    out << (filter_line(profile).empty() ? "No samples were recorded.\n"
                                         : "No sample passes the filters.\n");
    return;
  }
  if (options.own) {
    Overview overview(profile, measure, OwnCode(profile));
    if (options.by_total) rank_by_total(overview.own);
    write_own_functions(out, profile, measure, overview, options.max_rows);
  } else if (options.groups.empty()) {
    write_functions(out, profile, measure, options);
  } else {
    write_groups(out, profile, measure, options);
  }
  if (options.callers) write_call_graph(out << '\n', profile, measure, options);
}

}  // namespace

bool tells_of_growth(const model::Profile& profile, const model::Measure& measure) {
  return profile.heap &&
         (measure.kind == model::MeasureKind::kHeap || measure.kind == model::MeasureKind::kLeaks);
}

void write_report_table(std::ostream& out, const model::Profile& profile,
                        const model::Measure& measure, const ReportOptions& options) {
  std::ostringstream body;
  write_body(body, profile, measure, options);
  const std::string board = board_line(profile.origin);
  out << support::printable(profile_title(profile.origin) +
                            (board.empty() ? "" : " (" + board + ")"))
      << '\n'
      << support::printable(measure_line(profile, measure)) << '\n';
  write_trigger_lines(out, profile);
  if (const std::string filters = filter_line(profile); !filters.empty()) {
    out << support::printable(filters) << '\n';
  }
  // The heap's growth is an overview of its own.
  if (options.overview && !options.own && !options.modules && options.function.empty() &&
      options.groups.empty() && !tells_of_growth(profile, measure)) {
    write_overview(out, profile, Overview(profile, measure, OwnCode(profile)));
  }
  out << '\n' << body.view();
  if (!options.modules) write_track_findings(out, profile);
}

}  // namespace flame::host::views
