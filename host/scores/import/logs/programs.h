#pragma once

#include <utility>

#include "host/scores/import/logs/log_line.h"
#include "host/scores/import/logs/score_logs.h"

namespace flame::host::scores::logs {

inline constexpr double kDhrystonesPerDmips = 1757;  // The VAX 11/780's rate.

// The first reason stands, since later ones tend to follow from it.
void invalidate(Score& score, const std::string& reason);
void set_value(NamedValues& values, const std::string& name, std::string_view value);

struct FoundScore {
  size_t line_number = 0;  // Where its run begins.
  Score score;
};

class Findings {
 public:
  // A missing or zero `value` makes the score invalid.
  void add(const Line& where, Score score, std::string_view metric, std::string_view unit,
           std::optional<double> value);
  void warn(const Line& where, const std::string& text);
  // In the order of the text.
  std::vector<FoundScore> take_scores();
  std::vector<std::string> take_warnings() { return std::move(warnings_); }

 private:
  void check_room(const Line& where) const;

  std::vector<FoundScore> scores_;
  std::vector<std::string> warnings_;
};

// Cuts the text into runs of one program. A Run sees every line, other programs' too, and has:
//   static bool recognizes(line)   only this program prints such a line, so it can open a run
//   bool ends_before(line)         that recognized line belongs to the next run
//   void read(line)
//   void report(first_line, findings)
// The line after one that starts with `hides_next` is another program's, whatever it looks like.
template <class Run>
void read_runs(const Lines& lines, Findings& findings, std::string_view hides_next = "") {
  Run run;
  const Line* first = nullptr;
  bool is_hidden = false;
  for (const Line& line : lines) {
    if (std::exchange(is_hidden, !hides_next.empty() && line.starts(hides_next))) continue;
    if (Run::recognizes(line) && (first == nullptr || run.ends_before(line))) {
      if (first != nullptr) run.report(*first, findings);
      run = Run();
      first = &line;
    }
    if (first != nullptr) run.read(line);
  }
  if (first != nullptr) run.report(*first, findings);
}

void read_coremark(const Lines& lines, Findings& findings);
void read_dhrystone(const Lines& lines, Findings& findings);
void read_linpack(const Lines& lines, Findings& findings);
void read_nbench(const Lines& lines, Findings& findings);
void read_seven_zip(const Lines& lines, Findings& findings);
void read_stream(const Lines& lines, Findings& findings);
void read_sysbench(const Lines& lines, Findings& findings);
void read_threaded_whetstone(const Lines& lines, Findings& findings);
void read_tinymembench(const Lines& lines, Findings& findings);
void read_unixbench(const Lines& lines, Findings& findings);
void read_whetstone(const Lines& lines, Findings& findings);

// Call it last. Where the text is sbc-bench's log, or a part of it, this gives the scores their
// cores and clocks, joins their repeats, and describes the board.
std::optional<BoardScores> read_sbc_bench(const Lines& lines, std::vector<FoundScore>& scores,
                                          Findings& findings);

}  // namespace flame::host::scores::logs
