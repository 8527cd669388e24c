#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::diff {
namespace {

// Six figures, the status and a function's name.
using Line = std::array<std::string, 8>;

Line line_of(const Scales& scales, const DiffRow& row, bool by_stack) {
  const Change total = total_change(scales, row);
  const Change self = self_change(scales, row);
  return {value_text(scales, total.before),
          value_text(scales, total.after),
          change_text(scales, total),
          value_text(scales, self.before),
          value_text(scales, self.after),
          change_text(scales, self),
          std::string(is_noise(total) ? "noise" : status_name(total.status)),
          by_stack ? "" : short_name(row.function)};
}

}  // namespace

TableRows table_rows(const Diff& diff, const DiffTable& table) {
  TableRows result{table.by_stack ? rows_by_stack(diff) : rows_by_function(diff)};
  if (table.puts_noise_last) {
    std::stable_partition(result.rows.begin(), result.rows.end(), [&](const DiffRow& row) {
      return total_change(diff.shown, row).within_noise == false ||
             self_change(diff.shown, row).within_noise == false;
    });
  }
  if (table.max_rows > 0 && result.rows.size() > table.max_rows) {
    result.left_out = result.rows.size() - table.max_rows;
    result.rows.resize(table.max_rows);
  }
  return result;
}

void write_verdict(std::ostream& out, const Diff& diff) {
  for (const std::string& line : verdict_lines(diff)) out << support::printable(line) << '\n';
}

void write_diff_table(std::ostream& out, const Diff& diff, const DiffTable& table) {
  write_verdict(out, diff);
  if (!is_empty(diff)) out << '\n';
  for (const size_t side : {kBefore, kAfter})
    out << support::printable(side_line(diff, side)) << '\n';
  out << support::printable(figures_line(diff.shown)) << "\n\n";

  const auto [rows, left_out] =
      table_rows(diff, {table.by_stack, table.max_rows, !diff.shown.is_per_span});
  if (is_empty(diff)) {
    out << kBothEmpty << '\n';
    return;
  }
  std::vector<Line> lines{{"before", "after", "change", "before", "after", "change", "status",
                           table.by_stack ? "stack" : "function"}};
  for (const DiffRow& row : rows) lines.push_back(line_of(diff.shown, row, table.by_stack));
  size_t width = 0;
  for (const Line& line : lines) {
    for (size_t i = 0; i < 6; ++i) width = std::max(width, line[i].size());
  }
  out << fmt::format("{0:-^{2}}   {1:-^{2}}\n", " total ", " self ", 3 * width + 2);
  for (size_t place = 0; place < lines.size(); ++place) {
    const Line& line = lines[place];
    for (size_t i = 0; i < 6; ++i) {
      out << fmt::format("{:>{}}{}", line[i], width, i % 3 == 2 ? "   " : " ");
    }
    const bool is_stack = table.by_stack && place > 0;
    out << fmt::format("{:<7}  {}\n", line[6],
                       is_stack ? stack_name(diff, rows[place - 1]) : line[7]);
  }
  if (left_out > 0)
    out << fmt::format("... and {} more; --limit 0 shows all\n", support::grouped(left_out));
}

}  // namespace flame::host::diff
