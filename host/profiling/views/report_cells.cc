#include "host/profiling/views/report_cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::views {

std::string share_text(uint64_t part, uint64_t whole) {
  return fmt::format("{:.2f}%", percent(part, whole));
}

std::string weight_text(const model::Measure& measure, uint64_t weight) {
  return weight == 0 ? "0" : support::scaled_text(weight, measure.unit);
}

std::string weight_heading(const model::Measure& measure) {
  return measure.unit.is_time() ? "time" : support::printable(measure.unit.name());
}

std::string shown_name(const Function& function, size_t columns) {
  return render::fit_label(support::printable(function.name), columns) +
         (function.kernel ? " [k]" : "");
}

std::string shown_name(const FunctionCost& cost, size_t columns) {
  const std::string name = shown_name(cost.function, columns);
  std::vector<std::string> parts;
  cost.states.for_each([&](model::ThreadState state, uint64_t weight) {
    const std::string text(model::info_of(state).name);
    const long share = std::lround(percent(weight, cost.total));
    if (state == model::ThreadState::kRunning || share == 0 || name == "[" + text + "]") return;
    parts.push_back(share == 100 ? text : fmt::format("{}% {}", share, text));
  });
  return parts.empty() ? name : fmt::format("{} ({})", name, support::joined(parts));
}

std::vector<std::string> aligned_lines(const std::vector<TableColumn>& columns,
                                       const std::vector<TableRow>& rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    size_t width = columns[column].min_columns;
    for (const TableRow& row : rows) width = std::max(width, render::text_columns(row[column]));
    width = std::min(width, support::kMaxPaddedColumns);
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = rows[row][column];
      const std::string padding(width - std::min(width, render::text_columns(cell)), ' ');
      lines[row] += (columns[column].is_number ? padding + cell : cell + padding) + "  ";
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

void write_rows(std::ostream& out, const std::vector<TableColumn>& columns,
                const std::vector<TableRow>& rows) {
  for (const std::string& line : aligned_lines(columns, rows)) out << line << '\n';
}

}  // namespace flame::host::views
