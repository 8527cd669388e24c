#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <sstream>
#include <utility>

#include "host/render/labels.h"
#include "host/render/score_style.h"
#include "host/scores/views/charts.h"
#include "host/scores/views/opening.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"
#include "host/scores/views/writers.h"
#include "host/viewer/assets.h"

namespace flame::host::scores::views {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
)";

// A chart's bars stand after this many cells, between the names and the figures.
constexpr size_t kCellsBeforeBar = 2;

struct BarStyle {
  std::string classes;
  std::string meaning;
};

BarStyle style_of(const ScoreBar& bar) {
  BarStyle style{"published", "Published figure"};
  if (bar.origin == ScoreOrigin::kOwnProbe) style = {"probe", "flamehost's probe"};
  if (bar.origin == ScoreOrigin::kLog) style = {"log", "Reference program's output"};
  if (bar.emulated) style = {style.classes + " emulated", style.meaning + ", on an emulator"};
  return style;
}

std::string_view cell_attributes(const ReportColumn& column, std::string_view text) {
  if (column.is_change && text.ends_with("better")) return R"( class="number change better")";
  if (column.is_change && text.ends_with("worse")) return R"( class="number change worse")";
  if (column.is_change) return R"( class="number change")";
  return column.numeric ? R"( class="number")" : "";
}

void write_row(std::ostream& out, const ReportTable& table, const std::vector<std::string>& cells,
               std::string_view tag, std::string_view bar_cell) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (i == kCellsBeforeBar) out << bar_cell;
    out << fmt::format("<{0}{1}>{2}</{0}>", tag, cell_attributes(table.columns[i], cells[i]),
                       render::markup_text(cells[i]));
  }
  out << "</tr>\n";
}

void write_table(std::ostream& out, const ReportTable& table) {
  double longest = 0;
  std::vector<std::string> legend;
  for (const ReportRow& row : table.rows) {
    if (!row.bar) continue;
    longest = std::max(longest, row.bar->value);
    const BarStyle style = style_of(*row.bar);
    add_once(legend, fmt::format(R"(<li class="{}"><i></i>{}</li>)", style.classes, style.meaning));
  }
  std::vector<std::string> titles;
  for (const ReportColumn& column : table.columns) titles.push_back(column.title);
  if (!table.folded_as.empty()) out << "<details>" << element("summary", table.folded_as);
  out << "<div class=\"table\"><table>\n<thead><tr>";
  write_row(out, table, titles, "th", legend.empty() ? "" : "<th></th>");
  out << "</thead>\n<tbody>\n";
  for (const ReportRow& row : table.rows) {
    if (row.is_heading) {
      out << fmt::format(R"(<tr class="topic"><th colspan="{}">{}</th></tr>)", row.cells.size(),
                         render::markup_text(row.cells[0]));
      continue;
    }
    std::string bar;
    if (row.bar) {
      bar = fmt::format(R"(<td class="bar"><div style="width:{:.2f}%"></div></td>)",
                        row.bar->value > 0 ? 100 * row.bar->value / longest : 0.0);
    }
    out << (row.bar ? "<tr class=\"" + style_of(*row.bar).classes + "\">" : "<tr>");
    write_row(out, table, row.cells, "td", bar);
  }
  out << "</tbody></table></div>\n";
  if (!table.folded_as.empty()) out << "</details>\n";
  if (!legend.empty()) out << "<ul class=\"legend\">" << support::joined(legend, "") << "</ul>\n";
}

void write_section(std::ostream& out, const ReportSection& section, std::string_view attributes) {
  if (section.empty()) return;
  out << "<section " << attributes << ">\n" << element("h2", section.title) << '\n';
  if (!section.facts.empty()) {
    out << "<dl class=\"facts\">\n";
    for (const auto& [name, value] : section.facts) {
      out << element("dt", name) << element("dd", value) << '\n';
    }
    out << "</dl>\n";
  }
  for (const ReportTable& table : section.tables) write_table(out, table);
  if (!section.notes.empty()) {
    out << "<ul class=\"notes\">\n";
    for (const ReportNote& note : section.notes) {
      out << "<li>" << render::markup_text(note.text);
      if (!note.url.empty())
        out << " <a href=\"" << render::markup_text(note.url) << "\">Source</a>";
      out << "</li>\n";
    }
    out << "</ul>\n";
  }
  out << "</section>\n";
}

void write_rankings(std::ostream& out, const std::vector<BoardScores>& boards) {
  std::vector<ReportSection> rankings = ranking_sections(boards);
  std::ranges::stable_sort(rankings, {}, &ReportSection::is_detail);
  bool folding = false;
  for (const ReportSection& ranking : rankings) {
    if (ranking.is_detail && !std::exchange(folding, true)) {
      out << "<details><summary>More rankings per MHz</summary>\n";
    }
    write_section(out, ranking, R"(class="chart ranking")");
  }
  if (folding) out << "</details>\n";
}

void write_rates(std::ostream& out, const std::vector<BoardScores>& boards) {
  std::string rows;
  for (const BoardScores& board : boards) {
    std::string figures;
    for (const RateCurve& curve : board.rate_curves) figures += rate_chart(curve, board);
    if (!figures.empty()) rows += "<div class=\"plots rates\">" + figures + "</div>\n";
  }
  if (!rows.empty()) out << "<section>\n<h2>Throughput over time</h2>\n" << rows << "</section>\n";
}

void write_curves(std::ostream& out, const std::vector<BoardScores>& boards) {
  std::string figures;
  for (const BoardScores& board : boards) {
    for (const LatencyCurve& curve : board.curves) {
      figures += latency_chart(curve, board);
    }
  }
  if (figures.empty()) return;
  out << "<section>\n<h2>Latency of a load</h2>\n<div class=\"plots\">" << figures
      << "</div>\n</section>\n";
}

}  // namespace

void write_score_html(std::ostream& out, const std::vector<BoardScores>& boards) {
  std::vector<std::string> names;
  for (const BoardScores& board : boards) add_once(names, board.name);
  out << kHead
      << element("title", support::joined({"Benchmark report", support::joined(names, ", ")}, ": "))
      << "\n<style>" << viewer::kPageStyle << render::kScoreStyle << render::kOpeningStyle
      << "</style>\n</head>\n<body>\n"
      << "<header><h1>Benchmark report</h1><p>Written by flamehost</p></header>\n"
      << "<main>\n";
  const Standings standings = standings_of(boards);
  const Opening opening = opening_of(standings, boards);
  write_opening_html(out, opening);
  write_section(out, warning_section(boards), R"(class="warnings")");

  std::ostringstream part;
  const auto fold_part = [&](std::string_view title) {
    if (part.view().empty()) return;
    if (opening.compares_boards) out << "<details class=\"fold\">" << element("summary", title);
    out << part.view() << (opening.compares_boards ? "</details>\n" : "");
    part.str("");
  };
  for (const BoardScores& board : boards) {
    write_section(part, verdict_section(board, boards, standings), R"(class="verdict")");
  }
  fold_part(kVerdictsTitle);
  write_section(part, side_by_side_section(boards), R"(class="side-by-side")");
  fold_part(kSideBySideTitle);
  write_rankings(part, boards);
  fold_part(kRankingsTitle);
  write_section(part, bandwidth_section(boards), R"(class="chart")");
  write_curves(part, boards);
  write_rates(part, boards);
  fold_part("Charts of bandwidth and latency");
  for (size_t i = 0; i < boards.size(); ++i) {
    write_section(part, board_section(boards[i]),
                  fmt::format(R"(class="board" id="board-{}")", i + 1));
  }
  fold_part(kBoardsTitle);
  write_section(part, method_section(boards), R"(class="methods")");
  fold_part(kMethodsTitle);
  out << "</main>\n</body>\n</html>\n";
}

}  // namespace flame::host::scores::views
