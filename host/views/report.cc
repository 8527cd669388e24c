#include "host/views/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "host/support/text.h"
#include "host/views/call_tree.h"
#include "host/views/labels.h"
#include "host/views/summary.h"

namespace flame {
namespace {

using Json = nlohmann::ordered_json;

// Template instances run to thousands of characters. The JSON has them whole.
constexpr size_t kMaxNameColumns = 72;

struct Row {
  Function function;
  uint64_t self = 0;
  uint64_t total = 0;
};

std::vector<Row> hottest_first(const Profile& profile, const Measure& measure) {
  const FunctionTable table(profile);
  std::vector<Row> rows;
  rows.reserve(table.functions.size());
  for (const Function& function : table.functions) rows.push_back({function});

  // In preorder, a node that starts before its function's last one ended is a recursive call.
  std::vector<uint64_t> counted_until(rows.size());
  for (const CallNode& node : build_call_tree(profile, measure, table)) {
    rows[node.function].self += node.self;
    if (node.start < counted_until[node.function]) continue;
    rows[node.function].total += node.total;
    counted_until[node.function] = node.start + node.total;
  }

  std::erase_if(rows, [](const Row& row) {
    const FunctionKind kind = row.function.kind;
    return row.total == 0 || (kind != FunctionKind::kCode && kind != FunctionKind::kUnnamed);
  });
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row& row) { return std::pair(row.self, row.total); });
  return rows;
}

std::string shown_name(const Function& function) {
  return fit_label(printable(function.name), kMaxNameColumns) + (function.kernel ? " [k]" : "");
}

void write_functions(std::ostream& out, const Profile& profile, const Measure& measure,
                     size_t max_rows) {
  std::vector<Row> rows = hottest_first(profile, measure);
  const uint64_t whole = total_weight(measure);
  if (whole == 0 && !filter_line(profile).empty()) {
    out << "No sample passes the filters.\n";
    return;
  }
  if (rows.empty()) {
    out << (whole == 0 ? "No samples were recorded.\n" : "No sample has a stack.\n");
    return;
  }
  const size_t left_out = max_rows > 0 && rows.size() > max_rows ? rows.size() - max_rows : 0;
  rows.resize(rows.size() - left_out);

  const std::string unit = printable(measure.unit);
  const size_t weight_columns = std::max(unit.size(), std::to_string(rows[0].self).size());
  size_t name_columns = text_columns("function");
  for (const Row& row : rows) {
    name_columns = std::max(name_columns, text_columns(shown_name(row.function)));
  }
  const auto write_line = [&](const std::string& self, const std::string& total,
                              const std::string& weight, const std::string& name,
                              const std::string& module) {
    out << fmt::format("{:>7}  {:>7}  {:>{}}  {}", self, total, weight, weight_columns, name);
    const size_t padding = name_columns - text_columns(name) + 2;
    out << (module.empty() ? "" : std::string(padding, ' ') + module) << '\n';
  };
  const auto share = [&](uint64_t part) { return fmt::format("{:.2f}%", percent(part, whole)); };

  write_line("self", "total", unit, "function", profile.modules.empty() ? "" : "module");
  for (const Row& row : rows) {
    write_line(share(row.self), share(row.total), std::to_string(row.self),
               shown_name(row.function), printable(module_name(profile, row.function.module)));
  }
  if (left_out > 0) out << fmt::format("... and {} more\n", grouped(left_out));
}

void write_modules(std::ostream& out, const Profile& profile) {
  if (profile.modules.empty()) out << "The profile names no binaries.\n";
  const auto field = [&](std::string_view name, std::string_view value) {
    out << fmt::format("  {:<8}  {}\n", name, printable(value));
  };
  for (const Module& module : profile.modules) {
    out << printable(module.path) << '\n';
    field("status", module.status);
    field("build id", module.build_id.empty() ? "none" : module.build_id);
    for (const std::string& file : module.files_used) field("used", file);
    for (const std::string& file : module.files_rejected) field("rejected", file);
  }
}

Json origin_json(const Origin& origin) {
  return {{"hostname", origin.hostname},
          {"model", origin.model},
          {"cores", origin.cores},
          {"arch", origin.arch},
          {"kernel_release", origin.kernel_release},
          {"target", origin.target},
          {"start_unix_s", origin.start_unix_s ? Json(*origin.start_unix_s) : Json()},
          {"duration_ns", origin.duration_ns}};
}

Json functions_json(const Profile& profile, const Measure& measure) {
  const uint64_t whole = total_weight(measure);
  Json functions = Json::array();
  for (const Row& row : hottest_first(profile, measure)) {
    const ModuleId module = row.function.module;
    functions.push_back({{"name", row.function.name},
                         {"self", row.self},
                         {"total", row.total},
                         {"self_percent", percent(row.self, whole)},
                         {"total_percent", percent(row.total, whole)},
                         {"module", module == kNoModule ? "" : profile.modules[module].path},
                         {"kernel", row.function.kernel}});
  }
  return functions;
}

}  // namespace

void write_report_table(std::ostream& out, const Profile& profile, const Measure& measure,
                        const ReportOptions& options) {
  const std::string board = board_line(profile.origin);
  out << printable(profile_title(profile.origin) + (board.empty() ? "" : " (" + board + ")"))
      << '\n'
      << printable(measure_line(profile, measure)) << '\n';
  if (const std::string filters = filter_line(profile); !filters.empty()) {
    out << printable(filters) << '\n';
  }
  out << '\n';
  if (options.modules) {
    write_modules(out, profile);
  } else {
    write_functions(out, profile, measure, options.max_rows);
  }
}

void write_report_json(std::ostream& out, const Profile& profile, const Measure& measure) {
  Json modules = Json::array();
  for (const Module& module : profile.modules) {
    modules.push_back({{"path", module.path},
                       {"build_id", module.build_id},
                       {"status", module.status},
                       {"files_used", module.files_used},
                       {"files_rejected", module.files_rejected}});
  }
  Json warnings = Json::array();
  for (const Warning& warning : profile.warnings) {
    warnings.push_back({{"code", warning.code}, {"text", warning.text}});
  }
  const uint64_t whole = total_weight(measure);
  const Json report = {{"version", 1},
                       {"event", measure.name},
                       {"unit", measure.unit},
                       {"samples", measure.unit == "samples" ? whole : measure.size()},
                       {"total", whole},
                       {"lost", profile.lost},
                       {"complete_stacks", complete_share(profile, measure)},
                       {"origin", origin_json(profile.origin)},
                       {"warnings", std::move(warnings)},
                       {"functions", functions_json(profile, measure)},
                       {"modules", std::move(modules)}};
  // ASCII, so that no name can drive the terminal that shows it.
  out << report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

}  // namespace flame
