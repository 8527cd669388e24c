#include "host/scores/import/logs/score_logs.h"

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {

void invalidate(Score& score, const std::string& reason) {
  if (score.valid()) score.invalid_reason = reason;
}

void set_value(NamedValues& values, const std::string& name, std::string_view value) {
  std::erase_if(values, [&](const auto& entry) { return entry.first == name; });
  values.emplace_back(name, value);
}

void Findings::check_room(const Line& where) const {
  constexpr size_t kMaxFindings = 100'000;  // A day of runs, one a second.
  if (scores_.size() + warnings_.size() < kMaxFindings) return;
  throw base::Error(where.place() + ": over " + std::to_string(kMaxFindings) +
                    " results in one log; cut out the runs that you need");
}

void Findings::add(const Line& where, Score score, std::string_view metric, std::string_view unit,
                   std::optional<double> value) {
  check_room(where);
  score.metric = metric;
  score.unit = unit;
  score.value = value && std::isfinite(*value) ? std::max(0.0, *value) : 0;
  if (!value) invalidate(score, std::string(kCutOff));
  if (score.value == 0) invalidate(score, "the program printed no positive, finite result");
  scores_.push_back({where.number(), std::move(score)});
}

void Findings::warn(const Line& where, const std::string& text) {
  check_room(where);
  warnings_.push_back(where.place() + ": " + text);
}

std::vector<FoundScore> Findings::take_scores() {
  std::ranges::stable_sort(scores_, {}, &FoundScore::line_number);
  return std::exchange(scores_, {});
}

LogScores read_score_logs(std::string_view text, const std::string& source) {
  const Lines lines = read_lines(text, source);
  Findings findings;
  for (const auto read : {read_coremark, read_dhrystone, read_linpack, read_nbench, read_seven_zip,
                          read_stream, read_sysbench, read_threaded_whetstone, read_tinymembench,
                          read_unixbench, read_whetstone}) {
    read(lines, findings);
  }
  std::vector<FoundScore> found = findings.take_scores();
  LogScores result{.board = read_sbc_bench(lines, found, findings)};
  result.warnings = findings.take_warnings();
  for (FoundScore& each : found) result.scores.push_back(std::move(each.score));
  return result;
}

}  // namespace flame::host::scores::logs
