#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "host/render/labels.h"
#include "host/scores/views/opening.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

constexpr size_t kMostHeadingColumns = 32;
// A longer title has a line of its own, so that three boards fit in a terminal.
constexpr size_t kMostTitleColumns = 28;

// A cell's value, then what follows it: its ratio, its sign and its marks.
using CellParts = std::array<std::string, 4>;

CellParts parts_of(const OpeningFigure& figure, const std::vector<size_t>& marks = {}) {
  std::vector<std::string> letters;
  std::ranges::transform(marks, std::back_inserter(letters), mark_letter);
  return {figure.value, figure.ratio, std::string(place_sign(figure.place)),
          letters.empty() ? "" : "(" + support::joined(letters, ",") + ")"};
}

// Pads the parts of one board's cells, so that each part lines up in a terminal.
std::vector<std::string> lined_up(const std::vector<CellParts>& cells) {
  std::vector<std::string> lines(cells.size());
  for (size_t part = 0; part < CellParts().size(); ++part) {
    size_t width = 0;
    for (const CellParts& cell : cells) width = std::max(width, render::text_columns(cell[part]));
    if (width == 0) continue;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string& text = cells[i][part];
      const std::string padding(width - render::text_columns(text), ' ');
      lines[i] += (part == 0 ? "" : " ") + (part < 2 ? padding + text : text + padding);
    }
  }
  return lines;
}

class TextTable {
 public:
  TextTable(const Opening& opening, BoardRange range)
      : range_(range), parts_(range.end - range.first) {
    table_.columns.emplace_back();
    for (size_t board = range.first; board < range.end; ++board) {
      table_.columns.push_back({opening.boards[board].name});
    }
    add_heading(opening, "Cores", [](const OpeningBoard& board) { return board.cores; });
    add_heading(opening, "Clock", [](const OpeningBoard& board) { return board.clock; });
    add_heading(opening, "Run",
                [](const OpeningBoard& board) { return support::joined(board.marks); });
    heading_rows_ = table_.rows.size();
    std::optional<Area> area;
    for (const OpeningRow& row : opening.rows) {
      if (std::exchange(area, row.area) != row.area) {
        add_line(std::string(area_name(row.area)), row, [](auto&) { return CellParts(); });
        table_.rows.back().is_heading = true;
      }
      add_figures(row);
    }
  }

  ReportTable table() && {
    for (const std::vector<CellParts>& column : parts_) {
      for (size_t line = heading_rows_; std::string & cell : lined_up(column)) {
        table_.rows[line++].cells.push_back(std::move(cell));
      }
    }
    return std::move(table_);
  }

 private:
  void add_heading(const Opening& opening, const char* title,
                   std::string (*text_of)(const OpeningBoard&)) {
    ReportRow row{{title}};
    bool says_anything = false;
    for (size_t board = range_.first; board < range_.end; ++board) {
      row.cells.push_back(render::cut_text(text_of(opening.boards[board]), kMostHeadingColumns));
      says_anything |= !row.cells.back().empty();
    }
    if (says_anything) table_.rows.push_back(std::move(row));
  }

  void add_figures(const OpeningRow& row) {
    std::string title = row.unit.empty() ? row.title : row.title + " (" + row.unit + ")";
    if (!row.unit.empty() && render::text_columns(title) > kMostTitleColumns) {
      add_line(row.title, row, [](auto&) { return CellParts(); });
      title = "  " + row.unit;
    }
    add_line(title, row, [](const OpeningCell& cell) { return parts_of(cell.raw, cell.marks); });
    if (!row.clock_unit.empty()) {
      add_line("  " + row.clock_unit, row,
               [](const OpeningCell& cell) { return parts_of(cell.by_clock); });
    }
    if (std::ranges::any_of(row.cells, [](auto& cell) { return !cell.threads.empty(); })) {
      add_line("  threads", row, [](const OpeningCell& cell) {
        return CellParts{cell.threads.substr(0, cell.threads.find(' '))};
      });
    }
  }

  void add_line(const std::string& title, const OpeningRow& row,
                CellParts (*parts)(const OpeningCell&)) {
    table_.rows.push_back({{title}});
    for (size_t board = range_.first; board < range_.end; ++board) {
      parts_[board - range_.first].push_back(parts(row.cells[board]));
    }
  }

  BoardRange range_;
  ReportTable table_;
  size_t heading_rows_ = 0;
  std::vector<std::vector<CellParts>> parts_;  // By board, then by line after the headings.
};

}  // namespace

std::vector<ReportSection> opening_sections(const Opening& opening) {
  ReportSection figures{"Headline figures"};
  for (const BoardRange range : opening.ranges()) {
    figures.tables.push_back(TextTable(opening, range).table());
  }
  ReportSection leads{"Who leads"};
  for (const AreaLead& lead : opening.leads)
    leads.facts.emplace_back(area_name(lead.area), lead.text);
  if (!opening.caution.empty()) leads.facts.emplace_back("Caution", opening.caution);
  ReportSection notes{.title = "Notes", .wraps_notes = true};
  for (size_t index = 0; index < opening.marks.size(); ++index) {
    notes.facts.emplace_back("(" + mark_letter(index) + ")", opening.marks[index]);
  }
  for (const std::string& text : opening.key) notes.notes.push_back({text});
  return {figures, leads, notes};
}

}  // namespace flame::host::scores::views
