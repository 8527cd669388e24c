#include "host/scores/views/opening.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/scores/model/changes.h"
#include "host/scores/views/cell_marks.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

constexpr size_t kMostBoardsInATable = 6;

OpeningBoard heading_of(const BoardScores& board) {
  OpeningBoard heading{board.name,
                       board.description ? board::summarize_cores(*board.description) : "",
                       "clock unknown", board_marks(board)};
  if (board.clock) {
    constexpr const char* kSources[] = {"measured", "claimed", "claimed", "given"};  // ClockSource
    heading.clock = fmt::format("{} MHz, {}", figure_text(board.clock->mhz),
                                kSources[static_cast<size_t>(board.clock->source)]);
  }
  return heading;
}

OpeningFigure figure_of(std::string value, const Standing& standing) {
  return {std::move(value), standing.ratio ? ratio_text(*standing.ratio) + "x" : "",
          standing.place};
}

// Also names the row's unit for its second figure.
OpeningCell shown_cell(const StandingCell& cell, OpeningRow& row) {
  if (!cell.score) return {.raw = {"-"}};
  const Figures& figures = cell.figures;
  if (!figures.value) return {.raw = {"invalid"}};
  OpeningCell shown{figure_of(figure_text(*figures.value), cell.raw)};
  if (figures.per_mhz) {
    // The leading zeros of an index per MHz leave room for fewer digits.
    const double per_mhz = *figures.per_mhz;
    shown.by_clock = figure_of(
        per_mhz < 0.1 ? fmt::format("{:.3g}", per_mhz) : per_mhz_text(per_mhz, cell.score->probe),
        cell.per_mhz);
    row.clock_unit = kPerMhzUnit;
  } else if (figures.bytes_per_cycle) {
    shown.by_clock = {figure_text(*figures.bytes_per_cycle)};
    row.clock_unit = "bytes/cycle";
  } else if (figures.cycles) {
    shown.by_clock = {figure_text(*figures.cycles)};
    row.clock_unit = "cycles";
  }
  return shown;
}

OpeningRow shown_row(const StandingRow& row, const std::vector<BoardScores>& boards,
                     std::vector<std::string>& marks) {
  OpeningRow shown{row.area, row_title(row), row.metric.is_index ? "" : row.sample->unit};
  if (row.metric.better == probes::Better::kLower) shown.unit += ", less is better";
  const bool names_threads = std::ranges::any_of(
      row.cells, [](const StandingCell& cell) { return cell.score && cell.score->threads > 1; });
  for (size_t board = 0; board < boards.size(); ++board) {
    const StandingCell& source = row.cells[board];
    OpeningCell cell = shown_cell(source, shown);
    if (names_threads && source.figures.value) {
      const uint32_t threads = source.score->threads;
      cell.threads = fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
    }
    for (const std::string& mark : marks_of(row, board, boards)) {
      cell.marks.push_back(add_once(marks, mark));
    }
    std::ranges::sort(cell.marks);
    shown.cells.push_back(std::move(cell));
  }
  return shown;
}

// What could overturn the leads. The warnings have the particulars.
std::string caution_of(const std::vector<BoardScores>& boards) {
  std::vector<std::string> emulators;
  std::vector<std::string> sentences{""};
  for (const BoardScores& board : boards) {
    if (is_emulated(board)) {
      emulators.push_back(board.name);
    } else if (!board.doubts.empty()) {
      sentences.push_back(
          fmt::format("On {}, {}.", board.name, support::joined(board.doubts, "; ")));
    }
  }
  if (!emulators.empty()) {
    sentences[0] =
        fmt::format("{} {} emulated, so {} figures say nothing of a real board.", listed(emulators),
                    emulators.size() == 1 ? "is" : "are", emulators.size() == 1 ? "its" : "their");
  }
  return support::joined(sentences, " ");
}

std::vector<std::string> key_of(const Standings& standings) {
  std::vector<std::string> key;
  if (standings.compares_boards()) {
    key.push_back(fmt::format(
        "A ratio is a speed over the first in its row. {} wins; {} is level at the top, within the "
        "runs' spread. A figure without a spread, such as a log's, is given {:g}%.",
        place_sign(Place::kWinner), place_sign(Place::kLevel), 100 * kAssumedSpread));
  }
  std::vector<std::string> titles;
  for (const StandingRow& row : standings.left_out) add_once(titles, row_title(row));
  if (!titles.empty()) {
    key.push_back("Left to the details, since only one board has each: " +
                  support::joined(titles, "; ") + ".");
  }
  return key;
}

}  // namespace

std::vector<BoardRange> Opening::ranges() const {
  std::vector<BoardRange> result;
  if (rows.empty()) return result;
  // Of even sizes, so that no board stands alone.
  const size_t tables = (boards.size() + kMostBoardsInATable - 1) / kMostBoardsInATable;
  for (size_t table = 0; table < tables; ++table) {
    result.push_back({boards.size() * table / tables, boards.size() * (table + 1) / tables});
  }
  return result;
}

Opening opening_of(const Standings& standings, const std::vector<BoardScores>& boards) {
  Opening opening{.leads = area_leads(standings, boards),
                  .caution = boards.size() > 1 ? caution_of(boards) : "",
                  .key = key_of(standings),
                  .compares_boards = standings.compares_boards()};
  for (const BoardScores& board : boards) opening.boards.push_back(heading_of(board));
  for (const StandingRow& row : standings.rows) {
    opening.rows.push_back(shown_row(row, boards, opening.marks));
  }
  return opening;
}

std::string_view place_sign(Place place) {
  if (place == Place::kWinner) return "★";
  return place == Place::kLevel ? "≈" : "";
}

std::string mark_letter(size_t index) {
  const char letter = static_cast<char>('a' + index % 26);
  return index < 26 ? std::string(1, letter) : fmt::format("{}{}", letter, index / 26 + 1);
}

}  // namespace flame::host::scores::views
