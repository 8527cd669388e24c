#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "common/options/meaning_name.h"
#include "host/stat/meanings.h"
#include "host/stat/metrics.h"
#include "host/stat/stat_views.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::stat {
namespace {

constexpr size_t kLeastNameColumns = 18;

std::string value_text(const Count& count) {
  if (const auto mean = count.series.mean())
    return support::grouped(*mean, count.unit.empty() ? 0 : 2);
  return count.is_supported ? "<not counted>" : "<not supported>";
}

std::string cpus_text(const DerivedFigure& figure) {
  return figure.cpus.empty() ? "" : " on " + base::describe_cpus(figure.cpus);
}

std::string metric_text(std::optional<DerivedFigure> metric) {
  if (!metric) return "";
  if (metric->unit == "/sec") {
    const support::ScaledRate rate = support::scaled_rate(metric->value);
    metric->value = rate.value;
    metric->unit = rate.unit;
  }
  return fmt::format("# {:8.3f} {}{}", metric->value, support::printable(metric->unit),
                     cpus_text(*metric));
}

std::string spread_text(const RunStatistics& series) {
  const std::optional<double> spread = series.spread_percent();
  return spread ? fmt::format("(+- {:.2f}%)", *spread) : "";
}

std::string marks_text(const Count& count, size_t runs) {
  const size_t counted_runs = count.series.values.size();
  // Never rounded up to 100%, which would deny that it was scaled.
  const double percent = std::min(count.counted_percent().value_or(0), 99.9);
  return support::joined(
      {spread_text(count.series),
       count.is_scaled() ? fmt::format("(scaled: counted {:.1f}%)", percent) : "",
       counted_runs != 0 && counted_runs < runs
           ? fmt::format("(in {} of {} runs)", counted_runs, runs)
           : ""},
      " ");
}

void write_line(std::ostream& out, std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  out << line << '\n';
}

std::string row_text(const Count& count, const Tally& tally, const StatSubject& subject) {
  size_t name_columns = kLeastNameColumns;
  for (const Count& other : tally.counts) name_columns = std::max(name_columns, other.name.size());
  name_columns = std::min(name_columns, support::kMaxPaddedColumns);
  return fmt::format("{:>18} {:<4} {:<{}} {:<32} {}", value_text(count),
                     support::printable(count.unit), support::printable(count.name), name_columns,
                     metric_text(metric_of(count, tally, subject.is_whole_system)),
                     marks_text(count, tally.elapsed_s.values.size()));
}

void write_time(std::ostream& out, const RunStatistics& seconds, const char* label) {
  if (const auto mean = seconds.mean()) {
    write_line(out, fmt::format("{:18.6f} {:<23} {}", *mean, label, spread_text(seconds)));
  }
}

std::string ending_text(const wire::End& end) {
  if (end.has_exit_code()) return fmt::format("exited with status {}", end.exit_code());
  return end.has_signal() ? fmt::format("was killed by signal {}", end.signal()) : "";
}

// Empty where its name says what it counts.
std::string meaning_note(const Count& count) {
  if (count.meaning == wire::MEANING_AS_NAMED) return "";
  if (count.meaning == wire::MEANING_UNKNOWN) {
    return "what it counts with this core and firmware is not known, so no ratio is given; "
           "`flamehost list BOARD core` shows the events that are known";
  }
  if (count.meaning == wire::MEANING_FETCH_STALLS || count.meaning == wire::MEANING_DECODE_STALLS) {
    return "a cycle can count as both a fetch stall and a decode stall, so do not add them";
  }
  if (count.name.starts_with(options::meaning_name(count.meaning))) return "";
  return "on this board it counts " + describe_meaning(count.meaning);
}

std::string stall_totals_text(const Tally& tally) {
  std::vector<std::string> parts;
  for (const DerivedFigure& total : stall_totals(tally)) {
    parts.push_back(fmt::format("{} {:.1f}%{}", total.unit, total.value, cpus_text(total)));
  }
  return parts.empty() ? "" : "Cycles stalled: " + support::joined(parts, "; ");
}

std::vector<std::string> footnotes(const StatResult& result) {
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const Count& count : result.tally.counts) {
    const std::string reason = count.reason.empty() ? meaning_note(count) : count.reason;
    if (!reason.empty()) names_by_reason[reason].push_back(count.name);
  }
  std::map<std::string, size_t> endings;
  for (const wire::End& end : result.ends) ++endings[ending_text(end)];
  endings.erase("");

  std::vector<std::string> notes;
  notes.reserve(names_by_reason.size() + endings.size() + 2);
  if (std::string stalls = stall_totals_text(result.tally); !stalls.empty()) {
    notes.push_back(std::move(stalls));
  }
  for (const auto& [reason, names] : names_by_reason)
    notes.push_back(support::joined(names) + ": " + reason);
  if (std::ranges::any_of(result.tally.counts, &Count::is_scaled)) {
    notes.emplace_back(
        "Scaled counts are estimates: the events were multiplexed. Name fewer with -e");
  }
  for (const auto& [ending, runs] : endings) {
    notes.push_back(
        "The command " + ending +
        (result.ends.size() > 1 ? fmt::format(" in {} of {} runs", runs, result.ends.size()) : ""));
  }
  return notes;
}

}  // namespace

void write_interval_table(std::ostream& out, const StatSubject& subject,
                          const StatInterval& interval) {
  if (interval.is_first) out << fmt::format("{:>10} {:>18} unit event\n", "seconds", "count");
  for (const Count& count : interval.tally.counts) {
    if (!count.is_supported && !interval.is_first) continue;
    write_line(
        out, fmt::format("{:10.3f} {}", interval.end_s, row_text(count, interval.tally, subject)));
  }
}

void write_stat_table(std::ostream& out, const StatSubject& subject, const StatResult& result) {
  const Tally& tally = result.tally;
  out << fmt::format(
      "\nCounts for {} on {}{}:\n\n", support::printable(subject.target),
      support::printable(subject.board),
      result.ends.size() > 1 ? fmt::format(", mean of {} runs", result.ends.size()) : "");
  for (const Count& count : tally.counts) write_line(out, row_text(count, tally, subject));
  out << '\n';
  write_time(out, tally.elapsed_s, "seconds elapsed");
  write_time(out, tally.user_s, "seconds user");
  write_time(out, tally.system_s, "seconds system");
  const std::vector<std::string> notes = footnotes(result);
  if (!notes.empty()) out << '\n';
  for (const std::string& note : notes) out << support::printable(note) << '\n';
}

}  // namespace flame::host::stat
