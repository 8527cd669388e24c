#include <algorithm>
#include <ostream>
#include <utility>

#include "common/base/strings.h"
#include "host/render/labels.h"
#include "host/scores/views/opening.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"
#include "host/scores/views/writers.h"
#include "host/support/text.h"
#include "host/support/widths.h"

namespace flame::host::scores::views {
namespace {

constexpr size_t kLineColumns = 100;

using Escape = std::string (*)(std::string_view);
using Grid = std::vector<std::vector<std::string>>;

std::string markdown_text(std::string_view text) {
  constexpr std::string_view kMarkup = "\\`*_[]<>|&~#$@";
  std::string escaped;
  for (const char byte : support::printable(text)) {
    const bool starts_list = escaped.empty() && (byte == '-' || byte == '+') && text.size() > 1;
    const bool starts_link =
        (byte == '/' && escaped.ends_with(':')) || (byte == '.' && escaped.ends_with("www"));
    if (starts_list || starts_link || kMarkup.find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

// The heading and the rows, escaped, and padded so that columns line up.
Grid aligned(const ReportTable& table, Escape escape) {
  Grid grid(1 + table.rows.size());
  for (size_t column = 0; column < table.columns.size(); ++column) {
    size_t width = 0;
    for (size_t line = 0; line < grid.size(); ++line) {
      grid[line].push_back(
          escape(line == 0 ? table.columns[column].title : table.rows[line - 1].cells[column]));
      width = std::max(width, render::text_columns(grid[line].back()));
    }
    width = std::min(width, support::kMaxPaddedColumns);
    for (std::vector<std::string>& cells : grid) {
      std::string& cell = cells.back();
      const size_t padding = width - std::min(width, render::text_columns(cell));
      cell.insert(table.columns[column].numeric ? 0 : cell.size(), padding, ' ');
    }
  }
  return grid;
}

void write_indented(std::ostream& out, const std::vector<std::string>& cells) {
  const std::string line = "  " + support::joined(cells, "  ");
  out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
}

// The repository alone: the whole address of a log fills two lines of a terminal.
std::string short_url(const std::string& url) {
  return url.substr(0, url.find("/blob/"));
}

// Breaks `text` between words, with later lines under its start.
void write_wrapped(std::ostream& out, std::string line, std::string_view text) {
  const size_t indent = std::min(render::text_columns(line), support::kMaxPaddedColumns);
  bool has_word = false;
  for (const std::string_view word : base::split(text, " ")) {
    if (has_word && render::text_columns(line) + render::text_columns(word) >= kLineColumns) {
      out << std::exchange(line, std::string(indent, ' ')) << '\n';
      has_word = false;
    }
    if (std::exchange(has_word, true)) line += ' ';
    line += word;
  }
  out << line << '\n';
}

void write_terminal_table(std::ostream& out, ReportTable table) {
  if (std::ranges::any_of(table.rows, &ReportRow::is_heading)) {
    for (ReportRow& row : table.rows) row.cells[0].insert(0, row.is_heading ? 0 : 2, ' ');
  }
  for (const auto& cells : aligned(table, support::printable)) write_indented(out, cells);
}

void write_terminal_section(std::ostream& out, const ReportSection& section) {
  out << support::printable(section.title) << '\n';
  ReportTable facts{{{}, {}}};
  for (const auto& [name, value] : section.facts) facts.rows.push_back({{name, value}});
  const Grid fact_lines = aligned(facts, support::printable);
  for (size_t i = 1; i < fact_lines.size(); ++i) {
    write_wrapped(out, "  " + fact_lines[i][0] + "  ", fact_lines[i][1]);
  }
  const char* gap = section.facts.empty() ? "" : "\n";
  for (const ReportTable& table : section.tables) {
    out << std::exchange(gap, "\n");
    write_terminal_table(out, table);
  }
  if (*gap && !section.notes.empty()) out << '\n';
  for (const ReportNote& note : section.notes) {
    const std::string text =
        support::joined({support::printable(note.text), short_url(note.url)}, " ");
    if (section.wraps_notes) {
      write_wrapped(out, "  ", text);
    } else {
      write_indented(out, {text});
    }
  }
}

// Returns whether there was any.
bool drop_details(std::vector<ReportSection>& sections) {
  size_t dropped = std::erase_if(sections, [](const auto& section) { return section.is_detail; });
  for (ReportSection& section : sections) {
    dropped +=
        std::erase_if(section.tables, [](const auto& table) { return !table.folded_as.empty(); });
  }
  return dropped > 0;
}

std::vector<ReportSection> verdicts(const std::vector<BoardScores>& boards,
                                    const Standings& standings) {
  std::vector<ReportSection> sections;
  sections.reserve(boards.size());
  for (const BoardScores& board : boards)
    sections.push_back(verdict_section(board, boards, standings));
  return sections;
}

void write_markdown_section(std::ostream& out, const ReportSection& section) {
  if (section.empty()) return;
  out << "\n## " << markdown_text(section.title) << '\n';
  if (!section.facts.empty()) out << '\n';
  for (const auto& [name, value] : section.facts) {
    out << "- **" << markdown_text(name) << ":** " << markdown_text(value) << '\n';
  }
  for (const ReportTable& table : section.tables) {
    Grid grid = aligned(table, markdown_text);
    std::vector<std::string> rule;
    for (const ReportColumn& column : table.columns) {
      rule.emplace_back(column.numeric ? "--:" : "---");
    }
    for (size_t i = 0; i < table.rows.size(); ++i) {
      if (table.rows[i].is_heading) grid[i + 1][0] = "**" + table.rows[i].cells[0] + "**";
    }
    grid.insert(grid.begin() + 1, rule);
    if (!table.folded_as.empty())
      out << "\n<details><summary>" << table.folded_as << "</summary>\n";
    out << '\n';
    for (const auto& cells : grid) {
      for (const std::string& cell : cells) out << "| " << cell << ' ';
      out << "|\n";
    }
    if (!table.folded_as.empty()) out << "\n</details>\n";
  }
  if (!section.notes.empty()) out << '\n';
  for (const ReportNote& note : section.notes) {
    out << "- " << markdown_text(note.text);
    out << (note.url.empty() ? "" : " [Source](" + note.url + ")") << '\n';
  }
}

}  // namespace

// The warnings come last, where a terminal leaves them in view.
void write_score_table(std::ostream& out, const std::vector<BoardScores>& boards, bool details) {
  const Standings standings = standings_of(boards);
  const Opening opening = opening_of(standings, boards);
  std::vector<ReportSection> sections = opening_sections(opening);
  const bool is_folded = opening.compares_boards && !details;
  if (!is_folded) {
    std::ranges::move(verdicts(boards, standings), std::back_inserter(sections));
    sections.push_back(side_by_side_section(boards));
    std::ranges::transform(boards, std::back_inserter(sections), board_section);
    std::ranges::move(ranking_sections(boards), std::back_inserter(sections));
  }
  if (is_folded || (!details && drop_details(sections))) {
    sections.push_back({"Details", {}, {}, {{"The page has more; --details prints it here."}}});
  }
  sections.push_back(warning_section(boards));
  const char* gap = "";
  for (const ReportSection& section : sections) {
    if (section.empty()) continue;
    out << std::exchange(gap, "\n");
    write_terminal_section(out, section);
  }
}

void write_score_markdown(std::ostream& out, const std::vector<BoardScores>& boards) {
  const Standings standings = standings_of(boards);
  const Opening opening = opening_of(standings, boards);
  const auto write_fold = [&](std::string_view title, const std::vector<ReportSection>& sections) {
    if (std::ranges::all_of(sections, &ReportSection::empty)) return;
    if (opening.compares_boards) out << "\n<details><summary>" << title << "</summary>\n";
    for (const ReportSection& section : sections) write_markdown_section(out, section);
    if (opening.compares_boards) out << "\n</details>\n";
  };
  out << "# Benchmark report\n";
  for (const ReportSection& section : opening_sections(opening))
    write_markdown_section(out, section);
  write_markdown_section(out, warning_section(boards));
  write_fold(kVerdictsTitle, verdicts(boards, standings));
  write_fold(kSideBySideTitle, {side_by_side_section(boards)});
  write_fold(kRankingsTitle, ranking_sections(boards));
  std::vector<ReportSection> each_board;
  std::ranges::transform(boards, std::back_inserter(each_board), board_section);
  write_fold(kBoardsTitle, each_board);
  write_fold(kMethodsTitle, {method_section(boards)});
}

}  // namespace flame::host::scores::views
