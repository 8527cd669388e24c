#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/scores/model/metrics.h"
#include "host/scores/model/standings.h"

namespace flame::host::scores::views {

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
  bool is_change = false;
};

struct ReportRow {
  std::vector<std::string> cells;
  std::optional<ScoreBar> bar;
  bool is_heading = false;  // Its first cell names the rows that follow.
};

struct ReportTable {
  std::vector<ReportColumn> columns;
  std::vector<ReportRow> rows;
  std::string folded_as;  // The title under which a table of details is folded away.

  void drop_empty_columns();
};

struct ScoreRow {
  Metric metric;
  std::vector<std::string> cells;
};

// The rows under their topics, with the details in a folded table of their own.
std::vector<ReportTable> grouped_tables(const std::vector<ReportColumn>& columns,
                                        std::vector<ScoreRow> rows);

struct ReportNote {
  std::string text;
  std::string url;  // Only ever one of our own constants.
};

struct ReportSection {
  std::string title;
  NamedValues facts;
  std::vector<ReportTable> tables;
  std::vector<ReportNote> notes;
  bool is_detail = false;    // A terminal shows it only on request.
  bool wraps_notes = false;  // In a terminal. Warnings stay on one line each, for grep.

  bool empty() const { return facts.empty() && tables.empty() && notes.empty(); }
};

// What the page and Markdown fold the sections under.
inline constexpr std::string_view kVerdictsTitle = "A verdict on each board";
inline constexpr std::string_view kSideBySideTitle = "Every shared figure, side by side";
inline constexpr std::string_view kRankingsTitle = "Rankings per MHz, among published cores";
inline constexpr std::string_view kBoardsTitle = "Each board's description, figures and flags";
inline constexpr std::string_view kMethodsTitle = "How the figures were measured";

// A few plain sentences on `board`, one of `boards`, as facts.
ReportSection verdict_section(const BoardScores& board, const std::vector<BoardScores>& boards,
                              const Standings& standings);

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

}  // namespace flame::host::scores::views
