#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <ostream>

#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/verdict_json.h"
#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/profiling/views/summary.h"
#include "host/support/json.h"
#include "host/support/text.h"

namespace flame::host::diff {
namespace {

void add_figures(support::Json& json, const std::string& prefix, const Change& change) {
  json[prefix + "before"] = change.before;
  json[prefix + "after"] = change.after;
  json[prefix + "change"] = change.change;
}

// Flat, since its keys are the CSV's columns too.
support::Json row_json(const Diff& diff, const DiffRow& row, bool by_stack) {
  const Change total = total_change(diff.shown, row);
  const Change self = self_change(diff.shown, row);
  support::Json json{{"name", by_stack ? stack_name(diff, row) : row.function.name}};
  add_figures(json, "", change_of(diff.shares, row.total));
  json["status"] = status_name(total.status);
  json["within_noise"] = support::or_null(total.within_noise);
  add_figures(json, "self_", change_of(diff.shares, row.self));
  json["self_within_noise"] = support::or_null(self.within_noise);
  if (diff.shown.absolute) {
    add_figures(json, "absolute_", total);
    add_figures(json, "absolute_self_", self);
    json["absolute_unit"] = diff.shown.unit.name();
  }
  json["weight_before"] = row.total[kBefore];
  json["weight_after"] = row.total[kAfter];
  json["self_weight_before"] = row.self[kBefore];
  json["self_weight_after"] = row.self[kAfter];
  json["module"] = row.function.module;
  json["kernel"] = row.function.kernel;
  json["program"] = row.function.program;
  return json;
}

support::Json side_json(const Diff& diff, size_t side) {
  const auto& [name, profile, measure, spans, repeats, filters] = diff.inputs[side];
  return {{"input", name},
          {"runs", repeats_of(diff.inputs[side])},
          {"event", measure->name},
          {"unit", measure->unit.name()},
          {"total", model::total_weight(*measure)},
          {"spans", spans > 0 ? support::Json(spans) : nullptr},
          {"lost", profile->lost},
          {"complete_stacks", model::complete_share(*profile, *measure)},
          {"warnings", views::caveats(*profile, *measure)}};
}

std::string csv_cell(const support::Json& value) {
  if (value.is_string()) return support::csv_text(value.get_ref<const std::string&>());
  if (value.is_number_float()) return fmt::format("{:.10g}", value.get<double>());
  return value.is_null() ? "" : value.dump();
}

}  // namespace

void write_diff_json(std::ostream& out, const Diff& diff, const DiffTable& table) {
  const support::Json json{{"version", 1},
                           {"verdict", verdict_json(diff)},
                           {"before", side_json(diff, kBefore)},
                           {"after", side_json(diff, kAfter)},
                           {"warnings", diff.warnings}};
  // The rows are written one at a time, since the names of deep stacks can outweigh the profiles.
  std::string head = support::json_text(json);
  head.resize(head.rfind('\n'));
  out << head;
  const auto write_rows = [&](const char* key, bool by_stack) {
    const std::vector<DiffRow> rows = table_rows(diff, {by_stack, table.max_rows}).rows;
    out << fmt::format(",\n  \"{}\": [", key);
    for (const DiffRow& row : rows) {
      const std::string text = "\n" + support::json_text(row_json(diff, row, by_stack));
      out << (&row == rows.data() ? "" : ",") << boost::replace_all_copy(text, "\n", "\n    ");
    }
    out << (rows.empty() ? "]" : "\n  ]");
  };
  write_rows("functions", false);
  if (table.by_stack) write_rows("stacks", true);
  out << "\n}\n";
}

void write_diff_csv(std::ostream& out, const Diff& diff, const DiffTable& table) {
  const support::Json blank = row_json(diff, {}, false);
  std::vector<std::string> cells;
  for (const auto& column : blank.items()) cells.push_back(column.key());
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  out << fmt::format("\xef\xbb\xbf{}\r\n", fmt::join(cells, ","));
  for (const DiffRow& row : table_rows(diff, table).rows) {
    cells.clear();
    for (const support::Json& value : row_json(diff, row, table.by_stack)) {
      cells.push_back(csv_cell(value));
    }
    out << fmt::format("{}\r\n", fmt::join(cells, ","));
  }
}

}  // namespace flame::host::diff
