#include <fmt/format.h>

#include <ostream>
#include <utility>

#include "host/render/labels.h"
#include "host/scores/views/opening.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

// With more, a board's two figures stand one above the other.
constexpr size_t kMostBoardsAbreast = 3;

std::string figure_html(const OpeningFigure& figure, std::string_view kind,
                        const std::string& marks) {
  std::string_view style;
  std::string sign;
  if (figure.place != Place::kOther) {
    const bool wins = figure.place == Place::kWinner;
    style = wins ? " winner" : " level";
    sign = fmt::format(R"(<i role="img" aria-label="{0}" title="{0}">{1}</i>)",
                       wins ? "wins" : "level at the top", place_sign(figure.place));
  }
  return fmt::format(R"(<p class="{}{}"><span>{}<sup>{}</sup></span> <small>{}{}</small></p>)",
                     kind, style, element("b", figure.value), marks, sign,
                     render::markup_text(figure.ratio));
}

std::string cell_html(const OpeningCell& cell, const OpeningRow& row, const Opening& opening) {
  std::vector<std::string> links;
  links.reserve(cell.marks.size());
  for (const size_t mark : cell.marks) {
    links.push_back(fmt::format(R"(<a href="#mark-{0}" title="{1}">{0}</a>)", mark_letter(mark),
                                render::markup_text(opening.marks[mark])));
  }
  std::string html = figure_html(cell.raw, "raw", support::joined(links, ","));
  if (!cell.by_clock.value.empty()) {
    // A figure in cycles has no ratio, and its unit is not its column's.
    OpeningFigure figure = cell.by_clock;
    const bool is_per_mhz = row.clock_unit == kPerMhzUnit;
    if (!is_per_mhz) figure.ratio = row.clock_unit == "cycles" ? "cycles" : "B/cycle";
    html += figure_html(figure, is_per_mhz ? "per-mhz" : "in-cycles", "");
  }
  if (!cell.threads.empty()) html += element("small", cell.threads);
  return "<td><div>" + html + "</div></td>";
}

void write_board_heading(std::ostream& out, const OpeningBoard& board, size_t index) {
  out << fmt::format(R"(<th scope="col"><a href="#board-{}">{}</a>)", index + 1,
                     render::markup_text(board.name));
  if (!board.cores.empty()) out << element("small", board.cores);
  out << element("small", board.clock) << "<span>";
  for (const std::string& mark : board.marks) out << element("mark", mark) << ' ';
  out << "</span></th>";
}

void write_opening_table(std::ostream& out, const Opening& opening, BoardRange range) {
  const size_t count = range.end - range.first;
  out << fmt::format(R"(<div class="table"><table class="{}" style="--boards:{}">)",
                     count > kMostBoardsAbreast ? "stacked" : "abreast", count)
      << "\n<thead><tr><td></td>";
  for (size_t board = range.first; board < range.end; ++board) {
    write_board_heading(out, opening.boards[board], board);
  }
  out << "</tr></thead>\n<tbody>\n";
  std::optional<Area> area;
  for (const OpeningRow& row : opening.rows) {
    if (std::exchange(area, row.area) != row.area) {
      out << R"(<tr class="topic">)" << element("th", area_name(row.area));
      const bool names_figures = &row == opening.rows.data() && row.area <= Area::kMemory;
      for (size_t board = 0; board < count; ++board) {
        out << (names_figures ? "<td><div><p>Raw</p><p>Per MHz</p></div></td>" : "<td></td>");
      }
      out << "</tr>\n";
    }
    out << R"(<tr><th scope="row">)" << render::markup_text(row.title) << ' '
        << element("small", row.unit) << "</th>";
    for (size_t board = range.first; board < range.end; ++board) {
      out << cell_html(row.cells[board], row, opening);
    }
    out << "</tr>\n";
  }
  out << "</tbody></table></div>\n";
}

}  // namespace

void write_opening_html(std::ostream& out, const Opening& opening) {
  out << "<section class=\"opening\">\n";
  for (const BoardRange range : opening.ranges()) write_opening_table(out, opening, range);
  if (!opening.leads.empty()) {
    out << "<dl class=\"facts leads\" aria-label=\"Who leads\">\n";
    for (const AreaLead& lead : opening.leads) {
      out << element("dt", area_name(lead.area)) << element("dd", lead.text) << '\n';
    }
    if (!opening.caution.empty()) out << "<dt>Caution</dt>" << element("dd", opening.caution);
    out << "</dl>\n";
  }
  out << "<ul class=\"notes marks\">\n";
  for (size_t index = 0; index < opening.marks.size(); ++index) {
    out << fmt::format(R"(<li id="mark-{0}"><b>{0}</b> {1}</li>)", mark_letter(index),
                       render::markup_text(opening.marks[index]))
        << '\n';
  }
  out << "</ul>\n<ul class=\"notes\">\n";
  for (const std::string& text : opening.key) out << element("li", text) << '\n';
  out << "</ul>\n</section>\n";
}

}  // namespace flame::host::scores::views
