#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/scores/scores.h"

namespace flame {

// What a report says, apart from how a terminal, Markdown or HTML shows it. Nothing is escaped yet.

enum class ScoreOrigin : uint8_t { kOwnProbe, kLog, kPublished };

struct ScoreBar {
  double value = 0;
  ScoreOrigin origin = ScoreOrigin::kOwnProbe;
  bool emulated = false;
};

struct ReportColumn {
  std::string title;
  bool numeric = false;
};

struct ReportRow {
  std::vector<std::string> cells;
  std::optional<ScoreBar> bar;
};

struct ReportTable {
  std::vector<ReportColumn> columns;
  std::vector<ReportRow> rows;

  void drop_empty_columns();
};

struct ReportNote {
  std::string text;
  std::string url;  // Only ever one of our own constants.
};

struct ReportSection {
  std::string title;
  NamedValues facts;
  std::vector<ReportTable> tables;
  std::vector<ReportNote> notes;

  bool empty() const { return facts.empty() && tables.empty() && notes.empty(); }
};

// The board's description, clocks and every score with its arithmetic.
ReportSection board_section(const BoardScores& board);

// The board's own warnings, and what is missing for per-MHz figures.
std::vector<std::string> board_warnings(const BoardScores& board);

// Each of the following is empty where it has nothing to say.
ReportSection warning_section(const std::vector<BoardScores>& boards);
ReportSection side_by_side_section(const std::vector<BoardScores>& boards);
ReportSection bandwidth_section(const std::vector<BoardScores>& boards);
ReportSection method_section(const std::vector<BoardScores>& boards);

// One for each core-bound headline metric that has something to be compared with.
std::vector<ReportSection> ranking_sections(const std::vector<BoardScores>& boards);

}  // namespace flame
