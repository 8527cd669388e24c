#pragma once

#include "host/scores/import/logs/log_line.h"
#include "host/scores/import/logs/score_logs.h"

namespace flame::host::scores::logs {

inline constexpr std::string_view kCutOff = "the log ends before the result";
inline constexpr double kDhrystonesPerDmips = 1757;  // The VAX 11/780's rate.

// The first reason stands, since later ones tend to follow from it.
void invalidate(Score& score, const std::string& reason);
void set_value(NamedValues& values, const std::string& name, std::string_view value);

class Findings {
 public:
  // A missing or zero `value` makes the score invalid.
  void add(const Line& where, Score score, std::string_view metric, std::string_view unit,
           std::optional<double> value);
  void warn(const Line& where, const std::string& text);
  LogScores take();

 private:
  void check_room(const Line& where) const;

  std::vector<std::pair<size_t, Score>> scores_;  // By line.
  std::vector<std::string> warnings_;
};

// Cuts the text into runs of one program. A Run sees every line, other programs' too, and has:
//   static bool recognizes(line)   only this program prints such a line, so it can open a run
//   bool ends_before(line)         that recognized line belongs to the next run
//   void read(line)
//   void report(first_line, findings)
template <class Run>
void read_runs(const Lines& lines, Findings& findings) {
  Run run;
  const Line* first = nullptr;
  for (const Line& line : lines) {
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
void read_stream(const Lines& lines, Findings& findings);
void read_sysbench(const Lines& lines, Findings& findings);
void read_unixbench(const Lines& lines, Findings& findings);
void read_whetstone(const Lines& lines, Findings& findings);

}  // namespace flame::host::scores::logs
