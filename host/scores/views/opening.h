#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "host/scores/model/standings.h"
#include "host/scores/views/lead_wording.h"
#include "host/scores/views/sections.h"

namespace flame::host::scores::views {

// The table that a report opens with, and what it says under it. Nothing is escaped yet.

inline constexpr std::string_view kPerMhzUnit = "per MHz";

struct OpeningFigure {
  std::string value;  // Empty if there is none.
  std::string ratio;
  Place place = Place::kOther;
};

struct OpeningCell {
  OpeningFigure raw;
  OpeningFigure by_clock;  // Per MHz, or in cycles.
  std::string threads;
  std::vector<size_t> marks;  // Indices of Opening::marks.
};

struct OpeningRow {
  Area area;
  std::string title;
  std::string unit;
  std::string clock_unit;  // Empty if no cell has such a figure.
  std::vector<OpeningCell> cells;
};

struct OpeningBoard {
  std::string name;
  std::string cores;
  std::string clock;
  std::vector<std::string> marks;
};

// The boards from `first` up to `end`.
struct BoardRange {
  size_t first;
  size_t end;
};

struct Opening {
  std::vector<OpeningBoard> boards;
  std::vector<OpeningRow> rows;
  std::vector<AreaLead> leads;
  std::string caution;
  std::vector<std::string> marks;
  std::vector<std::string> key;  // How to read the table.
  bool compares_boards = false;  // If not, the rest of the report is not folded away.

  // More boards than a screen or a sheet of paper holds continue in another table.
  std::vector<BoardRange> ranges() const;
};

Opening opening_of(const Standings& standings, const std::vector<BoardScores>& boards);

std::string_view place_sign(Place place);

// "a", "b" and on, for an index of Opening::marks.
std::string mark_letter(size_t index);

// For a terminal or Markdown: the table, who leads, and the notes. Some may be empty.
std::vector<ReportSection> opening_sections(const Opening& opening);

void write_opening_html(std::ostream& out, const Opening& opening);

}  // namespace flame::host::scores::views
